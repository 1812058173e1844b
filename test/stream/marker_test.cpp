// What a marker waits for. The control leaves the marker out, and reads incomplete data.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "stream/gate.hpp"

namespace mlc::test {
namespace {

class Markers : public GatedStreams<Streams> {
  protected:
    mlc_marker_t mark(bool whole_context) const {
        mlc_marker_t marker{};
        EXPECT_OK(whole_context ? mlc_marker_record_context(nullptr, &marker)
                                : mlc_marker_record_stream(side, &marker));
        return marker;
    }

    static bool reached(mlc_marker_t marker) {
        int answer = 0;
        EXPECT_OK(mlc_marker_poll(marker, &answer));
        return answer != 0;
    }
};
using MarkersSim = Markers;

TEST_F(Markers, ControlWithoutAMarkerTheDataIsIncomplete) {
    EXPECT_EQ(read_after(nullptr), kUnwritten);
}

TEST_F(Markers, DataIsCompleteAfterAMarker) {
    const std::function<void(mlc_marker_t)> ways[] = {
        [](mlc_marker_t marker) { EXPECT_OK(mlc_marker_wait(marker)); },
        [&](mlc_marker_t marker) { EXPECT_OK(mlc_marker_wait_stream(marker, other)); },
        [](mlc_marker_t marker) {
            while (!reached(marker) && !HasFailure()) std::this_thread::yield();
        },
    };
    for (const bool whole_context : {false, true}) {
        for (const auto& way : ways) {
            const auto wait = [&] {
                const mlc_marker_t marker = mark(whole_context);
                way(marker);
                EXPECT_OK(mlc_marker_destroy(marker));
            };
            EXPECT_EQ(read_after(wait), kFirst)
                << "whole context: " << whole_context << ", way " << &way - ways;
        }
    }
}

TEST_F(Markers, AStreamsMarkerHeedsThatStreamAlone) {
    const Gate gate(side);
    const mlc_marker_t held = mark(false);
    mlc_marker_t clear{};
    EXPECT_OK(mlc_marker_record_stream(other, &clear));
    EXPECT_OK(mlc_marker_wait(clear));
    EXPECT_FALSE(reached(held));
    for (const mlc_marker_t marker : {held, clear}) EXPECT_OK(mlc_marker_destroy(marker));
    EXPECT_STATUS(mlc_marker_wait(held), MLC_ERR_STALE_HANDLE);
    EXPECT_STATUS(mlc_marker_destroy(held), MLC_ERR_STALE_HANDLE);
}

TEST_F(MarkersSim, AContextIsSynchronisedOnlyWhereItsEventsAreMissingOrSwitchedOff) {
    const std::uint64_t before = SIM(calls)("cuCtxSynchronize");
    EXPECT_OK(mlc_marker_destroy(mark(true)));
    EXPECT_EQ(SIM(calls)("cuCtxSynchronize") - before,
              has_entry_hooks() && !has_context_events() ? 1 : 0);
}

// The simulated driver aborts where a real one may crash.
TEST_F(Markers, AContextsMarkerSparesAnotherThreadsCapture) {
    cuda.cuStreamBeginCapture_v2(other, /*global*/ 0);
    std::jthread([&] {
        mlc_marker_t marker{};
        EXPECT_STATUS(mlc_marker_record_context(primary, &marker),
                      has_entry_hooks() ? MLC_ERR_CAPTURING : MLC_OK);
        mlc_marker_destroy(marker);
    }).join();
    Handle graph = nullptr;
    ASSERT_EQ(cuda.cuStreamEndCapture.attempt(other, &graph), 0);
    cuda.cuGraphDestroy(graph);
}

TEST_F(MarkersSim, AForkedChildSeesAMarkerAsReachedWithoutCallingTheDriver) {
    const Gate gate(side);
    const mlc_marker_t marker = mark(false);
    const auto calls = SIM(calls);
    const pid_t child = fork();
    if (child == 0) {
        const std::uint64_t before = calls(nullptr);
        const bool right = reached(marker) && mlc_marker_wait(marker) == MLC_OK &&
                           mlc_marker_destroy(marker) == MLC_OK;
        _exit(right && calls(nullptr) == before ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_FALSE(reached(marker));
    EXPECT_OK(mlc_marker_destroy(marker));
}

}  // namespace
}  // namespace mlc::test
