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

MLC_PRIVATE bool becomes_true(FunctionRef<bool()> condition, Patience patience);

// Whether the driver has cuCtxRecordEvent, the settings allow it, and hooks see the captures that
// it would crash beside.
MLC_PRIVATE bool has_context_events();

// The work that the current context has now. It is false during a capture, and without context
// events.
class MLC_PRIVATE ContextWork {
  public:
    ContextWork();
    ~ContextWork();
    ContextWork(const ContextWork&) = delete;
    ContextWork& operator=(const ContextWork&) = delete;

    explicit operator bool() const { return event_ != nullptr; }
    bool has_finished() const;  // or failed

  private:
    Handle event_ = nullptr;
};

// Whether that finishes in time.
MLC_PRIVATE bool context_work_finishes(Patience patience);

// These need a ScopedContext, and give kCaptureUnsupported during a capture that can be seen.

Result wait_for_context(const TrackedContext& owner);

// Makes an event of the context's work. Without context events, waits and leaves `event` null.
Result mark_context(const TrackedContext& owner, Handle& event);

}  // namespace mlc::stream
