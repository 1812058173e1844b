// Graph capture. Waiting for a whole context invalidates every capture in it, and CUDA has no way
// to ask whether there is one. These functions find those that can be found. Each needs a
// ScopedContext.
#pragma once

#include "stream/context.hpp"

namespace mlc::stream {

// Notes the capture that `stream`, one of the owner's, is in.
void watch_capture(TrackedContext& owner, Stream stream);

// Whether a blocking stream is capturing, or a watched capture has yet to end.
bool capture_in_progress(const TrackedContext& owner);

// Calls `release` once the graph that `stream` is capturing, its copies and its executables are
// gone and have finished: on a thread of the driver's, which may not call CUDA. If the driver
// refuses, it is never called.
void on_graph_destroyed(Stream stream, cuda::HostFunction release, void* argument);

}  // namespace mlc::stream
