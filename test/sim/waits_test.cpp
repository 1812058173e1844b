// Which calls wait for a whole context, and what such a wait does beside a capture.

#include <thread>

#include "facts.hpp"

namespace mlc::sim {
namespace {

using Waits = InContext;
using WaitsSim = InContext;

Address allocate_from_pool(Handle stream) {
    Address address = 0;
    EXPECT_CALL_OK("cuMemAllocAsync", &address, kMiB, stream);
    EXPECT_CALL_OK("cuStreamSynchronize", stream);
    return address;
}

TEST_F(Waits, AFreeOfPlainMemoryOfAnySizeWaitsForOtherStreams) {
    for (const size_t size : {size_t{8}, kLarge}) {
        const Address plain = allocate(size);
        LongKernel kernel;
        kernel.expect_to_hold_up([&] {
            EXPECT_CALL_OK("cuCtxSetCurrent", context_);
            EXPECT_CALL_OK("cuMemFree_v2", plain);
        });
    }
}

constexpr char kPtx[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".visible .global .align 8 .b8 table[64];\n.visible .entry nothing() { ret; }\n";

void load_module() {
    Handle module = nullptr;
    EXPECT_CALL_OK("cuModuleLoadData", &module, kPtx);
}

Handle load_library() {
    Handle library = nullptr;
    EXPECT_CALL_OK("cuLibraryLoadData", &library, kPtx, nullptr, nullptr, 0U, nullptr, nullptr, 0U);
    return library;
}

void use_library(Handle library) {
    Address table = 0;
    size_t size = 0;
    EXPECT_CALL_OK("cuLibraryGetGlobal", &table, &size, library, "table");
}

// A real driver may load a library only at its first use in a context.
TEST_F(Waits, LoadingAModuleOrALibraryWaitsForOtherStreams) {
    for (void (*const load)() : {load_module, +[] { use_library(load_library()); }}) {
        load();  // the first compiles, which alone would look like a wait
        LongKernel kernel;
        kernel.expect_to_hold_up([&] {
            EXPECT_CALL_OK("cuCtxSetCurrent", context_);
            load();
        });
    }
}

TEST_F(WaitsSim, ALibraryWaitsWhenItIsLoadedAndAtItsFirstUseOnly) {
    const uint64_t before = SIM_COUNT(mlc_sim_context_waits);
    Handle library = load_library();
    EXPECT_EQ(SIM_COUNT(mlc_sim_context_waits), before + 1);
    use_library(library);
    use_library(library);
    EXPECT_EQ(SIM_COUNT(mlc_sim_context_waits), before + 2);
}

TEST_F(Waits, MakingAContextsCopiesSynchronousWaitsForOtherStreams) {
    EXPECT_CALL_OK("cuCtxSetFlags", 0U);
    LongKernel kernel;
    kernel.expect_to_hold_up([&] {
        EXPECT_CALL_OK("cuCtxSetCurrent", context_);
        EXPECT_CALL_OK("cuCtxSetFlags", cuda::kContextSyncMemops);
    });
    EXPECT_CALL_OK("cuCtxSetFlags", 0U);
}

TEST_F(Waits, MakingAContextsCopiesSynchronousEndsACapture) {
    Handle stream = new_stream(), graph = nullptr;
    EXPECT_CALL_OK("cuCtxSetFlags", 0U);
    EXPECT_CALL_OK("cuStreamBeginCapture_v2", stream, kRelaxedCapture);
    EXPECT_EQ(call("cuCtxSetFlags", cuda::kContextSyncMemops), kCaptureUnsupported);
    EXPECT_NE(call("cuStreamEndCapture", stream, &graph), kSuccess);
    EXPECT_CALL_OK("cuCtxSetFlags", 0U);
}

TEST_F(Waits, UnpinningWaitsForOtherStreams) {
    alignas(4096) static char page[4096];
    EXPECT_CALL_OK("cuMemHostRegister_v2", page, sizeof page, 0U);
    LongKernel kernel;
    kernel.expect_to_hold_up([&] {
        EXPECT_CALL_OK("cuCtxSetCurrent", context_);
        EXPECT_CALL_OK("cuMemHostUnregister", page);
    });
}

TEST_F(Waits, PoolsChunksAndAllocationsDoNotWait) {
    Handle stream = new_stream(), pool = nullptr;
    EXPECT_CALL_OK("cuDeviceGetDefaultMemPool", &pool, 0);
    const Address pooled = allocate_from_pool(stream), reserved = reserve();
    Handle chunk = create_chunk();
    size_t available = 0, total = 0;

    const LongKernel kernel;
    EXPECT_CALL_OK("cuMemFree_v2", pooled);
    EXPECT_CALL_OK("cuMemPoolTrimTo", pool, size_t{0});
    Address again = 0;
    EXPECT_CALL_OK("cuMemAllocAsync", &again, kMiB, stream);
    allocate();
    EXPECT_CALL_OK("cuMemGetInfo_v2", &available, &total);
    EXPECT_CALL_OK("cuMemUnmap", map_chunk(chunk, reserved), kChunk);
    EXPECT_TRUE(kernel.running());
}

TEST_F(Waits, AContextsEventTellsWhetherItIsIdle) {
    Handle event = new_event();
    LongKernel kernel;
    EXPECT_CALL_OK("cuCtxRecordEvent", context_, event);
    EXPECT_EQ(call("cuEventQuery", event), kNotReady);
    kernel.release();
    EXPECT_CALL_OK("cuCtxSynchronize");
    EXPECT_CALL_OK("cuEventSynchronize", event);
}

// So a transport that polls its copies cannot work beside one.
TEST_F(Waits, AGlobalCaptureForbidsOtherThreadsToAskAboutAnyWork) {
    Handle stream = new_stream(), event = new_event(), graph = nullptr;
    EXPECT_CALL_OK("cuEventRecord", event, stream);
    const std::pair<const char*, Handle> questions[] = {{"cuEventQuery", event},
                                                        {"cuEventSynchronize", event},
                                                        {"cuStreamQuery", stream},
                                                        {"cuStreamSynchronize", stream}};
    for (const auto& question : questions) {
        Handle capturing = new_stream();
        EXPECT_CALL_OK("cuStreamBeginCapture_v2", capturing, kGlobalCapture);
        std::thread([&] {
            EXPECT_CALL_OK("cuCtxSetCurrent", context_);
            EXPECT_EQ(call(question.first, question.second), kCaptureUnsupported) << question.first;
        }).join();
        EXPECT_NE(call("cuStreamEndCapture", capturing, &graph), kSuccess) << question.first;
    }
}

TEST_F(WaitsSim, EachWaitForAContextIsCounted) {
    Handle stream = new_stream();
    const Address plain = allocate();
    const uint64_t before = SIM_COUNT(mlc_sim_context_waits);
    EXPECT_CALL_OK("cuMemFree_v2", allocate_from_pool(stream));
    EXPECT_CALL_OK("cuEventRecord", new_event(), stream);
    EXPECT_EQ(SIM_COUNT(mlc_sim_context_waits), before);

    EXPECT_CALL_OK("cuMemFree_v2", plain);
    EXPECT_CALL_OK("cuCtxSynchronize");
    EXPECT_CALL_OK("cuCtxSynchronize_v2", context_);
    EXPECT_CALL_OK("cuCtxRecordEvent", context_, new_event());
    EXPECT_EQ(SIM_COUNT(mlc_sim_context_waits), before + 4);
}

// A real driver crashes only when it loses a race.
TEST_F(WaitsSim, AWaitForAContextCrashesBesideAnotherThreadsCapture) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto beside_capture = [&](const char* entry) {
        EXPECT_CALL_OK("cuStreamBeginCapture_v2", new_stream(), kRelaxedCapture);
        std::thread([&, event = new_event()] { call(entry, enter_context(), event); }).join();
    };
    EXPECT_DEATH(beside_capture("cuCtxSynchronize"), "another thread captures");
    EXPECT_DEATH(beside_capture("cuCtxSynchronize_v2"), "another thread captures");
    EXPECT_DEATH(beside_capture("cuCtxRecordEvent"), "another thread captures");
}

TEST_F(WaitsSim, AQuestionAboutTheLegacyStreamCrashesBesideAnotherThreadsCapture) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto beside_capture = [&](const char* entry) {
        EXPECT_CALL_OK("cuStreamBeginCapture_v2", new_stream(), kRelaxedCapture);
        std::thread([&] {
            std::uint64_t answer = 0;
            enter_context();
            call(entry, Handle{}, &answer);
        }).join();
    };
    EXPECT_DEATH(beside_capture("cuStreamGetId"), "another thread captures");
    EXPECT_DEATH(beside_capture("cuStreamGetCtx"), "another thread captures");
}

TEST_F(WaitsSim, ACaptureInAnotherContextIsNoHazard) {
    Handle stream = new_stream(), graph = nullptr;
    EXPECT_CALL_OK("cuStreamBeginCapture_v2", stream, kRelaxedCapture);
    std::thread([] {
        Handle other = nullptr;
        EXPECT_CALL_OK("cuCtxCreate_v2", &other, 0U, 1);
        EXPECT_CALL_OK("cuCtxSynchronize");
    }).join();
    EXPECT_CALL_OK("cuStreamEndCapture", stream, &graph);
}

}  // namespace
}  // namespace mlc::sim
