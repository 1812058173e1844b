#include "stream/capture.hpp"

#include "base/log.hpp"
#include "base/malloc_ptr.hpp"
#include "base/range.hpp"
#include "cuda/hooks/captures.hpp"
#include "track/mode.hpp"

namespace mlc::stream {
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

void join_with_probe(TrackedContext& owner, Stream stream, UniqueId capture) {
    for (CaptureProbe* probe = owner.probes.load(); probe != nullptr; probe = probe->next) {
        if (probe->capture.load() == capture) return;
    }
    const ScopedContext scope(owner);
    CaptureProbe* probe = scope ? claim_probe(owner) : nullptr;
    MLC_TRACE_LOG("capture %llu on stream %p: %s", capture, stream,
                  probe != nullptr ? "watching it" : "no probe to watch it with");
    if (probe == nullptr) return;
    probe->capture.store(capture);
    // A capture cannot end while a stream that forked from it has not joined it again.
    if (make_second_wait(stream, probe->stream, probe->event))
        make_second_wait(probe->stream, stream, probe->event);
    probe->claimed.store(false);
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

UniqueId watch_capture(Stream stream) {
    const UniqueId capture = capture_of(stream).id;
    TrackedContext* owner = nullptr;
    if (capture != 0 && track_stream_context(stream, owner) == MLC_OK) {
        join_with_probe(*owner, stream, capture);
        release_context(*owner);
    }
    return capture;
}

// The id is read again, because the probe may have moved on to another capture meanwhile.
bool is_watched_and_open(UniqueId capture) {
    bool open = false;
    if (capture == 0) return false;
    for_each_context([&](TrackedContext& owner) {
        for (CaptureProbe* probe = owner.probes.load(); probe != nullptr; probe = probe->next) {
            open |= probe->capture.load() == capture && owner.is_alive() &&
                    is_capturing(probe->stream) && probe->capture.load() == capture;
        }
    });
    return open;
}

bool capture_in_progress(const TrackedContext& owner) {
    for (CaptureProbe* probe = owner.probes.load(); probe != nullptr; probe = probe->next) {
        if (!is_capturing(probe->stream)) continue;
        MLC_TRACE_LOG("context %p: a watched capture is in progress", owner.handle);
        return true;
    }
    return !NoCapture();
}

bool hold_until_graph_ends(Stream stream, cuda::HostFunction release, void* argument) {
    Handle graph = capture_of(stream).graph;
    if (graph == nullptr) return false;
    Handle object = nullptr;
    if (calls().create_user_object(&object, argument, release, 1,
                                   cuda::kUserObjectNoDestructorSync) == kSuccess &&
        calls().retain_user_object(graph, object, 1, cuda::kUserObjectMove) == kSuccess) {
        return true;
    }
    // Another thread may have invalidated it just now.
    return capture_of(stream).graph != nullptr;
}

}  // namespace mlc::stream
