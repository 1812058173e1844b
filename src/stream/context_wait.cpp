#include "stream/context_wait.hpp"

#include <ctime>

#include "base/clock.hpp"
#include "base/log.hpp"
#include "base/os.hpp"
#include "config/options.hpp"

namespace mlc::stream {
namespace {

Result new_context_event(Context context, Handle& event) {
    const NoCapture no_capture;
    if (!no_capture) return cuda::kCaptureUnsupported;
    return new_event(event, [&] { return calls().record_context_event(context, event); });
}

// The free of plain memory waits for its context too, but does not mind a capture.
Result wait_by_freeing() {
    DevicePointer byte = 0;
    const Result result = calls().allocate_device(&byte, 1);
    return result == kSuccess ? calls().free_device(byte) : result;
}

double seconds_now() { return static_cast<double>(nanoseconds_now()) * 1e-9; }

}  // namespace

bool becomes_true(FunctionRef<bool()> condition, Patience patience) {
    constexpr int kQuickTries = 200;
    for (int tries = 0; tries < kQuickTries; ++tries) {
        if (condition()) return true;
    }
    if (patience == Patience::kNone) return false;
    const double limit = patience == Patience::kLong ? 5 : 1;
    for (const double end = seconds_now() + limit; seconds_now() < end; os::pause()) {
        if (condition()) return true;
    }
    return condition();
}

bool has_context_events() {
    return hooks_see_streams() && options().context_events &&
           calls().record_context_event.address() != nullptr &&
           calls().version() >= cuda::kContextEventsSince;
}

ContextWork::ContextWork() {
    Context context = nullptr;
    if (!bind_calls() || !has_context_events() || calls().current_context(&context) != kSuccess ||
        context == nullptr) {
        return;
    }
    const RelaxedCaptureMode relaxed;
    if (new_context_event(context, event_) != kSuccess) event_ = nullptr;
}

ContextWork::~ContextWork() {
    if (event_ != nullptr) calls().destroy_event(event_);
}

bool ContextWork::has_finished() const {
    const RelaxedCaptureMode relaxed;
    return calls().query_event(event_) != cuda::kNotReady;
}

bool context_work_finishes(Patience patience) {
    const ContextWork work;
    return work && becomes_true([&] { return work.has_finished(); }, patience);
}

Result wait_for_context(const TrackedContext& owner) {
    const NoCapture no_capture;
    if (!no_capture || capture_in_progress(owner)) return cuda::kCaptureUnsupported;
    MLC_TRACE_LOG("context %p: waiting for its work", owner.handle);
    return hooks_see_streams() ? calls().synchronize_context() : wait_by_freeing();
}

Result mark_context(const TrackedContext& owner, Handle& event) {
    if (!has_context_events()) return wait_for_context(owner);
    return capture_in_progress(owner) ? cuda::kCaptureUnsupported
                                      : new_context_event(owner.handle, event);
}

}  // namespace mlc::stream
