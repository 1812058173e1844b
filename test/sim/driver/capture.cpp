// Stream capture, and the calls that it forbids.

#include "api.hpp"
#include "graph.hpp"

namespace mlc::sim {
namespace {

enum Mode { kGlobal, kThreadLocal, kRelaxed };
enum Status { kNone, kActive, kInvalidated };

constinit thread_local int thread_mode = kGlobal;

struct ActiveCapture {
    std::weak_ptr<Stream> stream;
    int mode;
    const void* thread;
};
std::vector<ActiveCapture>& underway() { return immortal<std::vector<ActiveCapture>>(); }

template <class Forbids>
Result invalidate_captures(Result error, Forbids forbids) {
    Result result = kSuccess;
    for (const ActiveCapture& capture : underway()) {
        const auto stream = capture.stream.lock();
        if (!stream || !forbids(capture, *stream)) continue;
        stream->capture->invalidated = true;
        result = error;
    }
    return result;
}

bool blocks_legacy(const Stream& capturing, const Stream& stream) {
    return stream.legacy && capturing.context == stream.context &&
           !(capturing.flags & kStreamNonBlocking);
}

}  // namespace

Result check_not_capturing(Stream& stream) {
    if (!stream.capturing()) return check_no_implicit_capture(stream);
    stream.capture->invalidated = true;
    return kCaptureUnsupported;
}

Result check_no_capture_in(const Context& context) {
    Result result = kSuccess;
    table<Stream>().for_each([&](Stream& stream) {
        if (stream.context.get() == &context && check_not_capturing(stream)) {
            result = kCaptureUnsupported;
        }
    });
    return result;
}

Result check_no_strict_capture() {
    return invalidate_captures(kCaptureUnsupported,
                               [](const ActiveCapture& capture, const Stream&) {
                                   if (thread_mode == kRelaxed || capture.mode == kRelaxed)
                                       return false;
                                   return capture.thread == &thread_mode ||
                                          (thread_mode == kGlobal && capture.mode == kGlobal);
                               });
}

Result check_no_implicit_capture(const Stream& stream) {
    return invalidate_captures(kCaptureImplicit, [&](const ActiveCapture&, const Stream& other) {
        return blocks_legacy(other, stream);
    });
}

void crash_if_another_thread_captures(Context& context) {
    for (const ActiveCapture& capture : underway()) {
        const auto stream = capture.stream.lock();
        if (stream && capture.thread != &thread_mode &&
            &stream->context->owner() == &context.owner()) {
            die("a real driver crashes on this call in a context in which another thread captures");
        }
    }
}

Result capture_begin(Stream& stream) { return capture_begin_v2(stream, kGlobal); }

Result capture_begin_v2(Stream& stream, int mode) {
    if (mode < kGlobal || mode > kRelaxed) return kInvalidValue;
    if (stream.legacy) return kCaptureUnsupported;
    if (stream.capturing()) return kIllegalState;
    stream.capture = std::make_shared<Capture>(Capture{std::make_shared<Graph>(), &stream});
    table<Graph>().add(stream.capture->graph);
    underway().push_back({stream.weak_from_this(), mode, &thread_mode});
    return kSuccess;
}

Result capture_end(Stream& stream, Handle& handle) {
    if (!stream.capturing() || stream.capture->origin != &stream) return kIllegalState;
    std::erase_if(underway(), [&](const ActiveCapture& capture) {
        return capture.stream.expired() || capture.stream.lock().get() == &stream;
    });
    Capture& capture = *stream.capture;
    capture.ended = true;
    const auto graph = std::move(capture.graph);
    if (capture.invalidated) destroy(*graph);
    handle = capture.invalidated ? nullptr : graph->handle;
    return handle ? kSuccess : kCaptureInvalidated;
}

Result capture_status(Stream& stream, int& status) {
    status = kNone;
    if (stream.capturing()) status = stream.capture->invalidated ? kInvalidated : kActive;
    const bool blocked = std::ranges::any_of(underway(), [&](const ActiveCapture& capture) {
        const auto other = capture.stream.lock();
        return other && blocks_legacy(*other, stream);
    });
    return blocked ? kCaptureImplicit : kSuccess;  // and the capture stays valid
}

Result capture_info(Stream& stream, int& status, uint64_t* id, Handle* graph) {
    SIM_TRY(capture_status(stream, status));
    if (status != kActive) return kSuccess;
    set_optional(id, stream.capture->id);
    set_optional(graph, stream.capture->graph->handle);
    return kSuccess;
}

Result capture_exchange_mode(int& mode) {
    if (mode < kGlobal || mode > kRelaxed) return kInvalidValue;
    std::swap(mode, thread_mode);
    return kSuccess;
}

}  // namespace mlc::sim
