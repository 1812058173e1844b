#include "stream/capture.hpp"

#include "base/malloc_ptr.hpp"
#include "base/range.hpp"

namespace mlc::stream {

// A stream of our own that joins a capture, adding no node, and so is capturing until that ends.
// The user's stream cannot be asked later, since it may have been destroyed by then.
struct Scout {
    Stream stream = nullptr;
    Handle event = nullptr;
    std::atomic<bool> claimed{true};
    Scout* next = nullptr;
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

Scout* claim_scout(Owner& owner) {
    for (Scout* scout = owner.scouts.load(); scout != nullptr; scout = scout->next) {
        if (scout->claimed.exchange(true)) continue;
        if (!is_capturing(scout->stream)) return scout;
        scout->claimed.store(false);
    }
    Owned<Scout> fresh(make<Scout>());
    if (!fresh || calls().create_event(&fresh->event, cuda::kEventDisableTiming) != kSuccess)
        return nullptr;
    if (calls().create_stream(&fresh->stream, cuda::kStreamNonBlocking) != kSuccess) {
        calls().destroy_event(fresh->event);
        return nullptr;
    }
    while (!owner.scouts.compare_exchange_weak(fresh->next, fresh.get())) {
    }
    return fresh.release();
}

bool order(Stream first, Stream second, Handle event) {
    return calls().record_event(event, first) == kSuccess &&
           calls().wait_event(second, event, 0) == kSuccess;
}

}  // namespace

void watch_capture(Owner& owner, Stream stream) {
    const Capture capture = capture_of(stream);
    if (capture.graph == nullptr) return;
    for (Scout* scout = owner.scouts.load(); scout != nullptr; scout = scout->next) {
        if (capture_of(scout->stream).id == capture.id) return;
    }
    Scout* scout = claim_scout(owner);
    if (scout == nullptr) return;
    // A capture cannot end while a stream that forked from it has not joined it again.
    if (order(stream, scout->stream, scout->event)) order(scout->stream, stream, scout->event);
    scout->claimed.store(false);
}

bool capture_under_way(const Owner& owner) {
    for (Scout* scout = owner.scouts.load(); scout != nullptr; scout = scout->next) {
        if (is_capturing(scout->stream)) return true;
    }
    int status = 0;
    return calls().is_capturing(pointer_to(cuda::kLegacyStream), &status) == cuda::kCaptureImplicit;
}

void after_graph(Stream stream, cuda::HostFunction release, void* argument) {
    Handle graph = capture_of(stream).graph;
    Handle object = nullptr;
    if (graph != nullptr &&
        calls().create_user_object(&object, argument, release, 1,
                                   cuda::kUserObjectNoDestructorSync) == kSuccess) {
        calls().retain_user_object(graph, object, 1, cuda::kUserObjectMove);
    }
}

}  // namespace mlc::stream
