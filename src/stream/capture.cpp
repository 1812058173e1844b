#include "stream/capture.hpp"

#include "base/log.hpp"
#include "base/malloc_ptr.hpp"
#include "base/range.hpp"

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

}  // namespace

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
    int status = 0;
    return calls().is_capturing(pointer_to(cuda::kLegacyStream), &status) == cuda::kCaptureImplicit;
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
