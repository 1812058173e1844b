// Context markers keep clear of the captures that hooks see.
#include <atomic>
#include <chrono>
#include <thread>

#include "stream/fixture.hpp"

namespace mlc::test {
namespace {

constexpr int kCaptureRelaxed = 2;

class HookedCaptures : public Streams {
  protected:
    static mlc_status_t mark_context() {
        mlc_marker_t marker{};
        const mlc_status_t status = mlc_marker_record_context(nullptr, &marker);
        if (status == MLC_OK) mlc_marker_destroy(marker);
        return status;
    }

    void end_capture(Stream origin) const {
        Handle graph = nullptr;
        cuda.cuStreamEndCapture(origin, &graph);
        cuda.cuGraphDestroy(graph);
    }

    const Stream stream = make_stream();
};
using HookedCapturesSim = HookedCaptures;
FIXTURE_NEEDS(HookedCaptures, .modes = kBistro);
FIXTURE_NEEDS(HookedCapturesSim, .modes = kBistro);

TEST_F(HookedCaptures, AMarkerIsRefusedUntilTheLastCaptureEnds) {
    const Stream second = make_stream();
    for (Stream each : {stream, second}) cuda.cuStreamBeginCapture_v2(each, kCaptureRelaxed);
    for (Stream each : {stream, second}) {
        EXPECT_STATUS(mark_context(), MLC_ERR_CAPTURING);
        end_capture(each);
    }
    EXPECT_OK(mark_context());
}

TEST_F(HookedCaptures, ThePerThreadStreamIsOneStreamUnderBothNames) {
    drive("cuStreamBeginCapture_v2_ptsz", Stream{}, kCaptureRelaxed);
    EXPECT_STATUS(mark_context(), MLC_ERR_CAPTURING);
    end_capture(as_pointer(cuda::kPerThreadStream));
    EXPECT_OK(mark_context());
}

TEST_F(HookedCaptures, FailedCallsNeitherBeginNorEndACapture) {
    Handle graph = nullptr;
    EXPECT_NE(cuda.cuStreamBeginCapture_v2.attempt(nullptr, kCaptureRelaxed), 0);
    EXPECT_OK(mark_context());
    cuda.cuStreamBeginCapture_v2(stream, kCaptureRelaxed);
    EXPECT_NE(cuda.cuStreamEndCapture.attempt(make_stream(), &graph), 0);
    EXPECT_STATUS(mark_context(), MLC_ERR_CAPTURING);
    end_capture(stream);
}

TEST_F(HookedCaptures, AnInvalidatedCaptureEndsThoughItsEndFails) {
    Handle graph = nullptr;
    cuda.cuStreamBeginCapture_v2(stream, kCaptureRelaxed);
    EXPECT_NE(cuda.cuStreamSynchronize.attempt(stream), 0);
    EXPECT_NE(cuda.cuStreamEndCapture.attempt(stream, &graph), 0);
    EXPECT_OK(mark_context());
}

TEST_F(HookedCapturesSim, ACaptureEndsWithItsStreamOrItsContext) {
    cuda.cuStreamBeginCapture_v2(stream, kCaptureRelaxed);
    cuda.cuStreamDestroy_v2(stream);
    EXPECT_OK(mark_context());

    Context context = nullptr;
    cuda.cuCtxCreate_v2(&context, 0, 0);
    cuda.cuStreamBeginCapture_v2(make_stream(), kCaptureRelaxed);
    cuda.cuCtxDestroy_v2(context);
    cuda.cuCtxSetCurrent(primary);
    EXPECT_OK(mark_context());
}

TEST_F(HookedCapturesSim, AnotherDevicesCaptureIsNotInTheWay) {
    Context context = nullptr;
    cuda.cuCtxCreate_v2(&context, 0, 1);
    cuda.cuStreamBeginCapture_v2(make_stream(), kCaptureRelaxed);
    cuda.cuCtxSetCurrent(primary);
    EXPECT_OK(mark_context());
    cuda.cuCtxDestroy_v2(context);
}

// Otherwise the simulated driver aborts. A slow machine can only make a broken hold pass.
TEST_F(HookedCapturesSim, ACaptureThatBeginsDuringAMarkerWaitsForIt) {
    std::jthread capturer;
    std::function<void()> start = [&] {
        capturer = std::jthread([&] {
            cuda.cuCtxSetCurrent(primary);
            cuda.cuStreamBeginCapture_v2(stream, kCaptureRelaxed);
        });
        std::this_thread::sleep_for(std::chrono::milliseconds(30));
    };
    SIM(before)
    (
        has_context_events() ? "cuCtxRecordEvent" : "cuCtxSynchronize",
        [](void* function) { (*static_cast<std::function<void()>*>(function))(); }, &start);
    EXPECT_OK(mark_context());
    capturer.join();
    end_capture(stream);
}

}  // namespace
}  // namespace mlc::test
