// Waits for all the work of a context, in ways that harm no capture.
#pragma once

#include "stream/capture.hpp"

namespace mlc::stream {

// A kernel may be waiting for the thread that waits for it. So a wait that the program has not
// asked for must end.
enum class Patience {
    kNone,   // the few microseconds that an idle device takes to pass an event
    kBrief,  // a second
    kLong,   // five, where the only other outcome is an error
};

bool becomes_true(FunctionRef<bool()> condition, Patience patience);

// Whether the driver has cuCtxRecordEvent, the settings allow it, and hooks see the captures that
// it would crash beside.
MLC_PRIVATE bool has_context_events();

// Whether the work that the current context has now finishes in time. False during a capture, and
// without context events.
MLC_PRIVATE bool context_work_finishes(Patience patience);

// These need a ScopedContext, and give kCaptureUnsupported during a capture that can be seen.

Result wait_for_context(const TrackedContext& owner);

// Makes an event of the context's work. Without context events, waits and leaves `event` null.
Result mark_context(const TrackedContext& owner, Handle& event);

}  // namespace mlc::stream
