// Copies wait for none of the program's work, and disturb none of it.

#include <thread>

#include "base/bounded_wait.hpp"
#include "transfer/fixture.hpp"
#include "transfer/full_gpu.hpp"

namespace mlc::test {
namespace {

using Harmless = Transfers;
using HarmlessSim = Transfers;

TEST_F(Harmless, TheKernelsAreNotLoadedBesideARunningOne) {
    {
        const FullGpu full(make_stream());
        expect_all_sorts_right();
        EXPECT_FALSE(gpu->is_loaded.load());
    }
    gpu->next_load = 0;
    expect_right({{strided(8, 99, 24)}});
    EXPECT_EQ(transfer::has_kernels(*gpu), has_entry_hooks());
}

TEST_F(Harmless, CopiesEndBesideAKernelThatFillsTheGpu) {
    load_kernels();
    for (const bool are_shared : {false, true}) {
        transfer::assume_turns(are_shared);
        const FullGpu full(make_stream(0));
        expect_all_sorts_right();
    }
}

TEST_F(Harmless, SoDoCopiesOfManagedMemory) {
    load_kernels();
    DevicePointer managed = 0;
    cuda.cuMemAllocManaged(&managed, kMiB, 1);
    const Layout whole = Layout::run(kMiB);
    const Staging staging = Staging::take(gpu, Place::kPinned, kMiB);
    const Piece piece{managed, &whole, kMiB, staging.address(), Place::kPinned};
    const Bytes sent = noise(kMiB);
    put(staging.address(), sent);
    ASSERT_TRUE(copy(Direction::kUnpack, {&piece, 1}));  // which takes its pages to the GPU
    put(staging.address(), noise(kMiB));

    const FullGpu full(make_stream());
    ASSERT_TRUE(copy(Direction::kPack, {&piece, 1}));
    EXPECT_TRUE(get(staging.address(), kMiB) == sent);
    for (const Place place : kPlaces) {
        expect_right({{.layout = Layout::run(5000), .place = place, .memory = managed}});
        expect_right({{.layout = strided(8, 99, 24), .place = place, .memory = managed}});
    }
}

TEST_F(Harmless, ARevokedKernelNeverTouchesItsBuffers) {
    load_kernels();
    const Layout layout = strided(8, 50'000, 16);
    const Staging staging = Staging::take(gpu, Place::kDevice, layout.size());
    const Piece piece{allocate(kMiB), &layout, layout.size(), staging.address(), Place::kDevice};
    const Bytes later = noise(kMiB);
    for (int round = 0; round < 2; ++round) {
        {
            const FullGpu full(make_stream());
            ASSERT_TRUE(copy(Direction::kUnpack, {&piece, 1}));
            put(piece.base, later);
        }
        EXPECT_TRUE(get(piece.base, kMiB) == later);
        expect_all_sorts_right();
    }
}

TEST_F(Harmless, ThousandsOfCopiesStartAndEndOnAFullGpu) {
    constexpr std::size_t kCount = 3000;
    load_kernels();
    const Layout layout = Layout::run(8);
    const Bytes sent = noise(8 * kCount);
    const DevicePointer buffer = allocate(sent.size());
    const Staging staging = Staging::take(gpu, Place::kDevice, sent.size());
    put(staging.address(), sent);
    const FullGpu full(make_stream());
    std::vector<Piece> pieces(kCount);
    std::vector<Copy> copies(kCount);
    for (std::size_t i = 0; i < kCount; ++i) {
        pieces[i] = {buffer + 8 * i, &layout, 8, staging.address() + 8 * i, Place::kDevice};
        copies[i].start(*gpu, Direction::kUnpack, {&pieces[i], 1});
    }
    for (Copy& copy : copies) ASSERT_TRUE(copy.wait());
    EXPECT_TRUE(get(buffer, sent.size()) == sent);
}

TEST_F(Harmless, ACaptureOnAnotherThreadSurvives) {
    const Layout layout = indexed(99, 8, 3);
    const DevicePointer buffer = allocate(kMiB);
    for (const unsigned flags : {0U, 1U}) {
        const Stream captured = make_stream(flags);
        drive("cuStreamBeginCapture_v2", captured, /*global*/ 0);
        write(as_pointer(buffer), 1, captured);
        std::jthread([&] {
            for (const Place place : kPlaces) {
                const Staging staging = Staging::take(gpu, place, layout.size());
                const Piece piece{buffer, &layout, layout.size(), staging.address(), place};
                EXPECT_TRUE(copy(Direction::kPack, {&piece, 1}));
                EXPECT_TRUE(copy(Direction::kUnpack, {&piece, 1}));
            }
            EXPECT_FALSE(transfer::is_default_stream_busy(*gpu));
        }).join();
        Handle graph = nullptr;
        EXPECT_EQ(try_driver("cuStreamEndCapture", captured, &graph), 0);
        load_kernels();
    }
}

TEST_F(Harmless, TheDefaultStreamIsSeenToBeBusy) {
    {
        const FullGpu full(nullptr);
        EXPECT_TRUE(transfer::is_default_stream_busy(*gpu));
    }
    EXPECT_TRUE(wait_for_a_while([&] { return !transfer::is_default_stream_busy(*gpu); }));
}

TEST_F(Harmless, ABufferCanBeGivenSynchronousOperations) {
    const DevicePointer buffer = allocate(8);
    ASSERT_TRUE(transfer::set_synchronous_memory_operations(*gpu, query(buffer).info));
    unsigned is_on = 0;
    drive("cuPointerGetAttribute", &is_on, cuda::PointerAttribute::kSyncMemops, buffer);
    EXPECT_EQ(is_on, 1U);
}

TEST_F(HarmlessSim, KernelsRestWhileOneIsStuckAndThenWorkAgain) {
    load_kernels();
    const std::uint64_t before = SIM(calls)("cuLaunchKernel");
    {
        const FullGpu full(make_stream());
        expect_all_sorts_right();
        EXPECT_EQ(SIM(calls)("cuLaunchKernel") - before, 1U);
        EXPECT_FALSE(expects_room(*gpu));
    }
    while (!expects_room(*gpu)) std::this_thread::yield();
    expect_right({{Layout::run(8)}});
    EXPECT_EQ(SIM(calls)("cuLaunchKernel") - before, 3U);
}

TEST_F(HarmlessSim, AFailedContextEndsTheWait) {
    load_kernels();
    const Layout layout = Layout::run(8);
    const Piece piece{allocate(8), &layout, 8, allocate(8), Place::kDevice};
    const FullGpu full(make_stream());
    SIM(fail)("cuStreamQuery", 1, /*an illegal address*/ 700);
    EXPECT_FALSE(copy(Direction::kPack, {&piece, 1}));
}

}  // namespace
}  // namespace mlc::test
