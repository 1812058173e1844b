// Graph capture. Waiting for a whole context invalidates every capture in it, and CUDA cannot be
// asked whether there is one. These functions detect the captures that can be detected. Each needs
// a ScopedContext.
#pragma once

#include "stream/context.hpp"

namespace mlc::stream {

// Makes capture_in_progress see the capture that `stream` is in. The stream must be of `owner`.
void watch_capture(TrackedContext& owner, Stream stream);

// Whether a blocking stream is capturing, or a watched capture has not ended.
bool capture_in_progress(const TrackedContext& owner);

// Calls `release` when the graph that `stream` is capturing, its copies and its executables have
// all finished and been destroyed. The call comes on a driver thread, which may not call CUDA. If
// the driver refuses the request, `release` is never called.
void on_graph_destroyed(Stream stream, cuda::HostFunction release, void* argument);

}  // namespace mlc::stream
