// Pools and markers beside graph captures.
#include <atomic>
#include <thread>

#include "pool/fixture.hpp"
#include "stream/gate.hpp"

namespace mlc::test {
namespace {

constexpr int kCaptureGlobal = 0;

class Captures : public GatedStreams<Pools> {
  protected:
    void invalidate(Stream stream) const { EXPECT_NE(cuda.cuStreamSynchronize.attempt(stream), 0); }

    void end_invalidated(Stream stream) const {
        Handle graph = nullptr;
        EXPECT_EQ(cuda.cuStreamEndCapture.attempt(stream, &graph), cuda::kCaptureInvalidated);
    }

    // False if the capture was lost.
    bool capture_once(Stream stream) const {
        Handle graph = nullptr;
        cuda.cuStreamBeginCapture_v2(stream, kCaptureGlobal);
        try_driver("cuMemsetD32Async", word, 1U, std::size_t{1}, stream);
        if (cuda.cuStreamEndCapture.attempt(stream, &graph) != 0) return false;
        cuda.cuGraphDestroy(graph);
        return true;
    }
};

TEST_F(Captures, TenThousandSurviveBesideAThreadThatUsesPoolsAndMarkers) {
    const bool hooked = has_entry_hooks();
    const mlc_pool_t pool = make_pool();
    std::atomic<int> rounds{0};
    std::jthread user([&](const std::stop_token& stop) {
        cuda.cuCtxSetCurrent(primary);
        // Only hooks can keep the legacy stream clear of every capture.
        const Stream streams[] = {side, other, hooked ? nullptr : side};
        for (; !stop.stop_requested(); ++rounds) {
            const Stream from = streams[rounds % 3];
            const Stream to = streams[(rounds + 1) % 3];
            EXPECT_OK(mlc_pool_free(take(pool, 4096, from), to));
            mlc_marker_t marker{};
            const mlc_status_t status = mlc_marker_record_context(nullptr, &marker);
            if (status != MLC_ERR_CAPTURING) {
                EXPECT_OK(status);
                EXPECT_OK(mlc_marker_wait(marker));
                EXPECT_OK(mlc_marker_destroy(marker));
            }
            if (rounds % 256 == 0) mlc_pool_trim(pool, 0);
        }
    });

    const Stream captured[] = {make_stream(0), make_stream()};
    int lost = 0;
    for (int capture = 0, seen = 0; capture < 10'000; ++capture) {
        // The two threads take turns even on one core.
        if (capture % 100 == 0) {
            while (rounds == seen) std::this_thread::yield();
            seen = rounds;
        }
        lost += capture_once(captured[capture % 2]) ? 0 : 1;
    }
    user.request_stop();
    user.join();
    EXPECT_EQ(lost, 0);
    EXPECT_EQ(about(pool).blocks, 0);
}

TEST_F(Captures, ABlockThatIsFreedInAnInvalidatedCaptureIsReusable) {
    for (const bool allocated_in_it : {false, true}) {
        SCOPED_TRACE(allocated_in_it ? "allocated in the capture" : "allocated before");
        const mlc_pool_t pool = make_pool(MLC_BACKING_SLAB, 2 * kMiB);
        const Stream stream = make_stream();
        void* block = allocated_in_it ? nullptr : take(pool, 2 * kMiB, stream);
        cuda.cuStreamBeginCapture_v2(stream, kCaptureGlobal);
        if (allocated_in_it) block = take(pool, 2 * kMiB, stream);
        invalidate(stream);
        EXPECT_OK(mlc_pool_free(block, stream));
        end_invalidated(stream);

        ASSERT_TRUE(comes_to_have_no_blocks(pool));
        EXPECT_EQ(take(pool, 2 * kMiB, stream), block);
        EXPECT_OK(mlc_pool_free(block, stream));
    }
}

TEST_F(Captures, WorkFromBeforeACaptureOutlastsAFreeInIt) {
    const mlc_pool_t pool = make_pool();
    void* block = take(pool, 2 * kMiB, side);
    const Gate gate(side);
    write(block, kFirst, side);
    Handle graph = nullptr;
    cuda.cuStreamBeginCapture_v2(side, kCaptureGlobal);
    EXPECT_OK(mlc_pool_free(block, side));
    cuda.cuStreamEndCapture(side, &graph);
    cuda.cuGraphDestroy(graph);
    comes_to_have_no_blocks(pool);  // a real driver may hold on to it while the stream is busy

    void* next = take(pool, 2 * kMiB, other);
    gate.open_during([&] {
        write(next, kSecond, other);
        cuda.cuStreamSynchronize(other);
    });
    cuda.cuStreamSynchronize(side);
    EXPECT_EQ(read(next, other), kSecond);
    EXPECT_OK(mlc_pool_free(next, other));
}

TEST_F(Captures, OlderBlocksThatAreFreedInCapturesDoNotPileUp) {
    const mlc_pool_t pool = make_pool();
    for (int round = 0; round < 10; ++round) {
        void* block = take(pool, 32 * kMiB, other);
        const Stream stream = make_stream();
        Handle graph = nullptr;
        cuda.cuStreamBeginCapture_v2(stream, kCaptureGlobal);
        EXPECT_OK(mlc_pool_free(block, stream));
        cuda.cuStreamEndCapture(stream, &graph);
        cuda.cuGraphDestroy(graph);
        cuda.cuStreamDestroy_v2(stream);
        ASSERT_TRUE(comes_to_have_no_blocks(pool));
    }
    EXPECT_LE(about(pool).reserved_peak, 64 * kMiB);
}

TEST_F(Captures, ABlockMovesBetweenStreamsWhileItsLastStreamIsCapturing) {
    const mlc_pool_t pool = make_pool(MLC_BACKING_SLAB, 2 * kMiB);
    void* block = take(pool, 2 * kMiB, side);
    EXPECT_OK(mlc_pool_free(block, side));
    Handle graph = nullptr;
    cuda.cuStreamBeginCapture_v2(side, kCaptureGlobal);
    EXPECT_EQ(take(pool, 2 * kMiB, other), block);
    EXPECT_OK(mlc_pool_free(block, other));
    ASSERT_EQ(cuda.cuStreamEndCapture.attempt(side, &graph), 0);
    cuda.cuGraphDestroy(graph);
}

TEST_F(Captures, AClosedPoolsMemoryGoesBackAfterTheCaptureThatKeptIt) {
    const mlc_pool_t pool = make_pool();
    void* block = take(pool, 1, side);
    const Stream blocking = make_stream(0);
    Handle graph = nullptr;
    cuda.cuStreamBeginCapture_v2(blocking, kCaptureGlobal);
    EXPECT_OK(mlc_pool_destroy(pool));
    EXPECT_OK(mlc_pool_free(block, side));
    ASSERT_EQ(cuda.cuStreamEndCapture.attempt(blocking, &graph), 0);
    cuda.cuGraphDestroy(graph);

    EXPECT_EQ(mlc_kind(block), MLC_KIND_DEVICE);
    EXPECT_OK(mlc_pool_trim(make_pool(), 0));
    EXPECT_EQ(mlc_kind(block), MLC_KIND_HOST);
}

}  // namespace
}  // namespace mlc::test
