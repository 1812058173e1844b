// Graph capture. Waiting for a whole context invalidates every capture in it, or crashes the
// driver, and CUDA cannot be asked whether there is one. Hooks see captures begin. Without hooks,
// some can still be detected.
#pragma once

#include "stream/context.hpp"

namespace mlc::stream {

// Whether every capture that begins from now on is seen.
MLC_PRIVATE bool hooks_see_streams();

// True if no capture is in progress on the current context's device, as far as can be seen. While
// it is true, a hooked capture does not begin; but it waits only for two seconds, so keep this
// briefly.
class NoCapture {
  public:
    MLC_PRIVATE NoCapture();
    MLC_PRIVATE ~NoCapture();
    NoCapture(const NoCapture&) = delete;
    NoCapture& operator=(const NoCapture&) = delete;

    explicit operator bool() const { return clear_; }

  private:
    std::optional<Device> held_;
    bool clear_ = false;
};

// Makes the two functions below see the capture that `stream` is in, even without hooks. Returns
// the capture's id, or zero if it has been invalidated.
UniqueId watch_capture(Stream stream);

// Whether a watched capture has yet to end. It may have been invalidated.
bool is_watched_and_open(UniqueId capture);

// Whether a watched capture has not ended, or NoCapture would be false. Needs a ScopedContext.
bool capture_in_progress(const TrackedContext& owner);

// Calls `release` when the graph that `stream` is capturing, its copies and its executables have
// all finished and been destroyed. The call comes on a driver thread, which may not call CUDA. If
// the driver refuses the request, `release` is never called. False, and no call, if there will be
// no graph because the capture has been invalidated.
[[nodiscard]] bool hold_until_graph_ends(Stream stream, cuda::HostFunction release, void* argument);

}  // namespace mlc::stream
