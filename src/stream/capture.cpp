#include "stream/capture.hpp"

#include "base/log.hpp"
#include "base/malloc_ptr.hpp"
#include "base/range.hpp"
#include "config/options.hpp"
#include "cuda/hooks/captures.hpp"
#include "track/mode.hpp"

namespace mlc::stream {

// A stream of our own that joins a capture, adding no node, and so is capturing until that ends.
// The user's stream cannot be asked later, since it may have been destroyed by then.
struct CaptureProbe {
    Stream stream = nullptr;
    Handle event = nullptr;
    std::atomic<bool> claimed{true};
    CaptureProbe* next = nullptr;
};

namespace {

struct Capture {
    UniqueId id = 0;
    Handle graph = nullptr;  // null if there is none, or it has been invalidated
};

Capture capture_of(Stream stream) {
    int status = 0;
    Capture capture;
    const Result result =
        calls().capture_info(stream, &status, &capture.id, &capture.graph, nullptr, nullptr);
    return result == kSuccess && status == cuda::kCaptureActive ? capture : Capture{};
}

CaptureProbe* claim_probe(TrackedContext& owner) {
    for (CaptureProbe* probe = owner.probes.load(); probe != nullptr; probe = probe->next) {
        if (probe->claimed.exchange(true)) continue;
        if (!is_capturing(probe->stream)) return probe;
        probe->claimed.store(false);
    }
    MallocPtr<CaptureProbe> created(malloc_object<CaptureProbe>());
    if (!created || calls().create_event(&created->event, cuda::kEventDisableTiming) != kSuccess)
        return nullptr;
    if (calls().create_stream(&created->stream, cuda::kStreamNonBlocking) != kSuccess) {
        calls().destroy_event(created->event);
        return nullptr;
    }
    while (!owner.probes.compare_exchange_weak(created->next, created.get())) {
    }
    return created.release();
}

bool make_second_wait(Stream first, Stream second, Handle event) {
    return calls().record_event(event, first) == kSuccess &&
           calls().wait_event(second, event, 0) == kSuccess;
}

bool blocking_stream_is_capturing() {
    int status = 0;
    return calls().is_capturing(pointer_to(cuda::kLegacyStream), &status) == cuda::kCaptureImplicit;
}

}  // namespace

bool hooks_see_streams() { return track::mode().frees_complete(); }

NoCapture::NoCapture() {
    Device device = 0;
    if (!bind_calls() || calls().current_device(&device) != kSuccess) return;
    if (!cuda::try_hold_captures(device)) return;
    held_ = device;
    clear_ = !blocking_stream_is_capturing();
}

NoCapture::~NoCapture() {
    if (held_) cuda::release_captures(*held_);
}

bool has_context_events() {
    return options().context_events && calls().record_context_event.address() != nullptr &&
           calls().version() >= cuda::kContextEventsSince;
}

bool current_context_is_idle() {
    Context context = nullptr;
    if (!hooks_see_streams() || !bind_calls() || !has_context_events() ||
        calls().current_context(&context) != kSuccess || context == nullptr) {
        return false;
    }
    const ScopedContext scope(context);
    const NoCapture no_capture;
    Handle event = nullptr;
    if (!no_capture || calls().create_event(&event, cuda::kEventDisableTiming) != kSuccess) {
        return false;
    }
    // An idle device takes a few microseconds to pass the event.
    constexpr int kMostQueries = 200;
    Result result = calls().record_context_event(context, event);
    if (result == kSuccess) {
        int queries = 0;
        do {
            result = calls().query_event(event);
        } while (result == cuda::kNotReady && ++queries < kMostQueries);
    }
    calls().destroy_event(event);
    return result == kSuccess;
}

void watch_capture(TrackedContext& owner, Stream stream) {
    const Capture capture = capture_of(stream);
    if (capture.graph == nullptr) return;
    for (CaptureProbe* probe = owner.probes.load(); probe != nullptr; probe = probe->next) {
        if (capture_of(probe->stream).id == capture.id) return;
    }
    CaptureProbe* probe = claim_probe(owner);
    MLC_TRACE_LOG("capture %llu on stream %p: %s", capture.id, stream,
                  probe != nullptr ? "watching it" : "no probe to watch it with");
    if (probe == nullptr) return;
    // A capture cannot end while a stream that forked from it has not joined it again.
    if (make_second_wait(stream, probe->stream, probe->event))
        make_second_wait(probe->stream, stream, probe->event);
    probe->claimed.store(false);
}

bool capture_in_progress(const TrackedContext& owner) {
    for (CaptureProbe* probe = owner.probes.load(); probe != nullptr; probe = probe->next) {
        if (!is_capturing(probe->stream)) continue;
        MLC_TRACE_LOG("context %p: a watched capture is in progress", owner.handle);
        return true;
    }
    return !NoCapture();
}

void on_graph_destroyed(Stream stream, cuda::HostFunction release, void* argument) {
    Handle graph = capture_of(stream).graph;
    Handle object = nullptr;
    if (graph != nullptr &&
        calls().create_user_object(&object, argument, release, 1,
                                   cuda::kUserObjectNoDestructorSync) == kSuccess) {
        calls().retain_user_object(graph, object, 1, cuda::kUserObjectMove);
    }
}

}  // namespace mlc::stream
