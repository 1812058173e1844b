// No description of an allocation is with the driver while its free is, on whatever threads.
#include <chrono>
#include <thread>

#include "api/fixture.hpp"

namespace mlc::test {
namespace {

constexpr char kQuery[] = "cuPointerGetAttributes";

class TurnsSim : public Api {
  protected:
    // Holds `first` at the driver's entry `held`, and meanwhile runs `second` on another thread.
    // Returns whether that got as far as the entry `wanted`.
    bool overtakes(const char* held, const std::function<void()>& first, const char* wanted,
                   const std::function<void()>& second, std::chrono::milliseconds patience) const {
        std::jthread other;
        bool arrived = false;
        auto meanwhile = [&] {
            const std::uint64_t before = SIM(calls)(wanted);
            other = std::jthread([&] {
                cuda.cuCtxSetCurrent(primary);
                second();
            });
            const auto deadline = std::chrono::steady_clock::now() + patience;
            while (!arrived && std::chrono::steady_clock::now() < deadline) {
                std::this_thread::yield();
                arrived = SIM(calls)(wanted) != before;
            }
        };
        SIM(before)(held, call<decltype(meanwhile)>, &meanwhile);
        first();
        EXPECT_TRUE(other.joinable()) << held << " was not called";
        return arrived;
    }

    // A module's variable that has no record, as no call has given out its address.
    DevicePointer load_variable(tools::Handle& module) const {
        cuda.cuModuleLoadData(&module,
                              ".version 7.0\n.target sm_50\n.address_size 64\n"
                              ".visible .global .align 4 .b8 unrecorded[1024];\n");
        return tools::as_address(SIM(variable_address)("unrecorded"));
    }

    // For what must not happen, and for what must happen before a turn's own patience ends.
    static constexpr std::chrono::milliseconds kBriefly{50};
    static constexpr std::chrono::milliseconds kLong{1500};
};
FIXTURE_NEEDS(TurnsSim, .modes = kBistro);

TEST_F(TurnsSim, ALookupWaitsForTheFreeOfUnrecordedMemory) {
    const DevicePointer base = allocate_async(1000);
    const auto free = [&] { cuda.cuMemFreeAsync(base, nullptr); };
    const auto look = [&] { EXPECT_EQ(kind(base + 999), MLC_KIND_HOST); };
    EXPECT_FALSE(overtakes("cuMemFreeAsync", free, kQuery, look, kBriefly));
}

TEST_F(TurnsSim, AFreeWaitsForALookupOfItsBuffer) {
    const DevicePointer base = allocate_async(1000);
    const auto look = [&] { EXPECT_EQ(kind(base + 999), MLC_KIND_DEVICE); };
    const auto free = [&] { cuda.cuMemFreeAsync(base, nullptr); };
    EXPECT_FALSE(overtakes(kQuery, look, "cuMemFreeAsync", free, kBriefly));
    EXPECT_EQ(kind(base), MLC_KIND_HOST);
}

TEST_F(TurnsSim, AFreeWaitsForAReplaysQuestion) {
    const auto subscribe = [] { const Listener listener({.flags = MLC_SUBSCRIBE_REPLAY}); };
    subscribe();  // so that ours is the only buffer left to ask about
    const DevicePointer base = allocate_async(1000);
    const auto free = [&] { cuda.cuMemFreeAsync(base, nullptr); };
    EXPECT_FALSE(overtakes(kQuery, subscribe, "cuMemFreeAsync", free, kBriefly));
}

TEST_F(TurnsSim, ALookupDoesNotWaitForTheFreeOfItsNeighbour) {
    const DevicePointer base = allocate_async(1024);
    const DevicePointer neighbour = allocate_async(1024);
    const auto free = [&] { cuda.cuMemFreeAsync(base, nullptr); };
    const auto look = [&] { EXPECT_EQ(kind(neighbour), MLC_KIND_DEVICE); };
    EXPECT_TRUE(overtakes("cuMemFreeAsync", free, kQuery, look, kLong));
    cuda.cuMemFreeAsync(neighbour, nullptr);
}

TEST_F(TurnsSim, ARegistrationWaitsForAnUnpinningAndKeepsNoTraceOfIt) {
    alignas(4096) static char memory[4096];
    cuda.cuMemHostRegister_v2(memory, sizeof memory, 0);
    mlc_region_t region{};
    const auto unpin = [&] { cuda.cuMemHostUnregister(memory); };
    const auto enrol = [&] { mlc_register(memory, sizeof memory, nullptr, &region); };
    overtakes("cuMemHostUnregister", unpin, "cuMemHostRegister_v2", enrol, kBriefly);
    auto info = sized<mlc_region_info_t>();
    ASSERT_EQ(mlc_region_get(region, &info), MLC_OK);
    EXPECT_EQ(info.kind, MLC_KIND_HOST);
    mlc_deregister(region);
    EXPECT_EQ(mlc_kind(memory), MLC_KIND_HOST);
}

TEST_F(TurnsSim, ALookupOfRecordedMemoryDoesNotWaitForItsFree) {
    const DevicePointer base = allocate(1000);
    const auto free = [&] { cuda.cuMemFree_v2(base); };
    const auto look_and_go_on = [&] {
        EXPECT_EQ(query(base).info.length, 1000U);
        cuda.cuCtxSynchronize();
    };
    EXPECT_TRUE(overtakes("cuMemFree_v2", free, "cuCtxSynchronize", look_and_go_on, kLong));
}

TEST_F(TurnsSim, ATeardownWaitsForADescription) {
    tools::Handle module = nullptr;
    const DevicePointer variable = load_variable(module);
    const auto look = [&] { EXPECT_EQ(kind(variable), MLC_KIND_DEVICE); };
    const auto unload = [&] { cuda.cuModuleUnload(module); };
    EXPECT_FALSE(overtakes(kQuery, look, "cuModuleUnload", unload, kBriefly));
    EXPECT_EQ(kind(variable), MLC_KIND_HOST);
}

TEST_F(TurnsSim, SoDoesTheReleaseOfAContext) {
    tools::Handle module = nullptr;
    const DevicePointer variable = load_variable(module);
    tools::Context context = nullptr;
    cuda.cuDevicePrimaryCtxRetain(&context, 0);
    const auto look = [&] { EXPECT_EQ(kind(variable), MLC_KIND_DEVICE); };
    const auto release = [&] { cuda.cuDevicePrimaryCtxRelease_v2(0); };
    EXPECT_FALSE(overtakes(kQuery, look, "cuDevicePrimaryCtxRelease_v2", release, kBriefly));
    cuda.cuModuleUnload(module);
}

TEST_F(TurnsSim, WhatATeardownMayBeFreeingIsUnknownIfTheWaitForItRunsOut) {
    tools::Handle module = nullptr;
    const DevicePointer variable = load_variable(module);
    const DevicePointer pooled = allocate_async(1000);
    const DevicePointer freed = allocate_async(1000);
    cuda.cuMemFreeAsync(freed, nullptr);
    auto look = [&] {
        std::jthread([&] {
            EXPECT_EQ(kind(variable), MLC_KIND_UNKNOWN);
            EXPECT_EQ(kind(pooled + 999), MLC_KIND_DEVICE);
            EXPECT_EQ(kind(freed), MLC_KIND_HOST);
        });
    };
    SIM(before)("cuModuleUnload", call<decltype(look)>, &look);
    cuda.cuModuleUnload(module);
    cuda.cuMemFreeAsync(pooled, nullptr);
}

TEST_F(TurnsSim, AReplayDoesNotAskAboutGraphMemory) {
    const auto subscribe = [] { const Listener listener({.flags = MLC_SUBSCRIBE_REPLAY}); };
    subscribe();  // so that no other buffer is left to ask about
    tools::Stream stream = nullptr;
    tools::Handle graph = nullptr;
    DevicePointer base = 0;
    cuda.cuStreamCreate(&stream, 1);
    cuda.cuStreamBeginCapture_v2(stream, 0);
    cuda.cuMemAllocAsync(&base, 1000, stream);
    cuda.cuStreamEndCapture(stream, &graph);
    const std::uint64_t before = SIM(calls)(kQuery);
    subscribe();
    EXPECT_EQ(SIM(calls)(kQuery), before);
    cuda.cuGraphDestroy(graph);
    cuda.cuStreamDestroy_v2(stream);
}

TEST_F(TurnsSim, AReplayDoesNotWaitForATeardown) {
    const auto destroy = [&] {
        tools::Context context = nullptr;
        cuda.cuCtxCreate_v2(&context, 0, 0);
        cuda.cuCtxDestroy_v2(context);
    };
    const DevicePointer base = allocate_async(1000);
    const auto subscribe = [] { const Listener listener({.flags = MLC_SUBSCRIBE_REPLAY}); };
    EXPECT_TRUE(overtakes("cuCtxDestroy_v2", destroy, kQuery, subscribe, kLong));
    cuda.cuMemFreeAsync(base, nullptr);
}

TEST_F(TurnsSim, AFreeThatWaitsForTheLookupIsNoDeadlock) {
    const DevicePointer base = allocate_async(1000);
    auto look = [&] { std::jthread([&] { EXPECT_EQ(kind(base), MLC_KIND_DEVICE); }); };
    SIM(before)("cuMemFreeAsync", call<decltype(look)>, &look);
    cuda.cuMemFreeAsync(base, nullptr);
}

}  // namespace
}  // namespace mlc::test
