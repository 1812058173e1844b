#include "stream/marker.hpp"

#include <pthread.h>

#include <cinttypes>

#include "base/assert.hpp"
#include "base/function_ref.hpp"
#include "base/log.hpp"
#include "stream/capture.hpp"
#include "stream/handle_table.hpp"

namespace mlc::stream {
namespace {

struct Marker {
    TrackedContext* owner = nullptr;
    Handle event = nullptr;
    unsigned references = 1;  // the handle, and each call under way
};

// Guards the table and each marker's count. Its holder calls neither the driver nor malloc.
constinit Mutex marker_lock;
constinit HandleTable<Marker, HandleType::kMarker> markers;

[[gnu::constructor(101)]] void hold_lock_across_fork() {
    const auto unlock = []() MLC_UNANALYSED { marker_lock.unlock(); };
    pthread_atfork([]() MLC_UNANALYSED { marker_lock.lock(); }, unlock, unlock);
}

// Also fails for the legacy stream if using it would invalidate another stream's capture.
Result refuse_capture(Stream stream) {
    int capturing = 0;
    const Result result = calls().is_capturing(stream, &capturing);
    return result == kSuccess && capturing != 0 ? cuda::kCaptureUnsupported : result;
}

Result new_event(Handle& event, FunctionRef<Result()> record) {
    if (const Result result = calls().create_event(&event, cuda::kEventDisableTiming))
        return result;
    const Result result = record();
    if (result != kSuccess) calls().destroy_event(event);
    return result;
}

mlc_status_t add_marker(Context context, std::uint64_t& handle,
                        FunctionRef<Result(const TrackedContext&, Handle&)> record) {
    MallocPtr<Marker> marker(malloc_object<Marker>());
    if (!marker) return MLC_ERR_NO_MEMORY;
    if (const mlc_status_t status = track_context(context, marker->owner)) return status;
    const ScopedContext scope(*marker->owner);
    if (!scope) return MLC_ERR_CONTEXT_GONE;
    if (const Result result = record(*marker->owner, marker->event)) return status_of(result);
    const std::uint64_t added = markers.add(*marker, marker_lock);
    if (added == 0) {
        if (marker->event != nullptr) calls().destroy_event(marker->event);
        return MLC_ERR_NO_MEMORY;
    }
    MLC_DEBUG_LOG("marker %#" PRIx64 " recorded in context %p", added, marker->owner->handle);
    static_cast<void>(marker.release());
    handle = added;
    return MLC_OK;
}

void release_marker(Marker* marker) {
    {
        const Lock lock(marker_lock);
        MLC_ASSERT(marker->references != 0);
        if (--marker->references != 0) return;
    }
    if (marker->event != nullptr && marker->owner->is_alive()) calls().destroy_event(marker->event);
    std::free(marker);
}

// Skips `action` if there is nothing left to wait for.
mlc_status_t with_event(std::uint64_t handle, FunctionRef<Result(const Marker&)> action) {
    Marker* marker = nullptr;
    {
        const Lock lock(marker_lock);
        marker = markers.find(handle, marker_lock);
        if (marker == nullptr) return MLC_ERR_STALE_HANDLE;
        ++marker->references;
    }
    mlc_status_t status = MLC_OK;
    if (marker->event != nullptr) {
        if (marker->owner->is_alive()) {
            status = status_of(action(*marker));
        } else if (!marker->owner->gone.load()) {
            status = MLC_ERR_DRIVER;
        }
    }
    release_marker(marker);
    return status;
}

}  // namespace

Result record_context_event(const TrackedContext& owner, Handle& event) {
    event = nullptr;
    const NoCapture no_capture;
    if (!no_capture) return cuda::kCaptureUnsupported;
    if (!has_context_events()) {
        MLC_TRACE_LOG("context %p: no context events, so waiting for its work now", owner.handle);
        return calls().synchronize_context();
    }
    return new_event(event, [&] { return calls().record_context_event(owner.handle, event); });
}

mlc_status_t record_stream_marker(Stream stream, std::uint64_t& handle) {
    if (!bind_calls()) return MLC_ERR_DRIVER;
    Context context = nullptr;
    if (!is_default(stream)) {
        if (const Result result = calls().stream_context(stream, &context))
            return status_of(result);
    }
    return add_marker(context, handle, [&](const TrackedContext&, Handle& event) {
        if (const Result result = refuse_capture(stream)) return result;
        return new_event(event, [&] { return calls().record_event(event, stream); });
    });
}

mlc_status_t record_context_marker(Context context, std::uint64_t& handle) {
    return add_marker(context, handle, [](const TrackedContext& owner, Handle& event) {
        return capture_in_progress(owner) ? cuda::kCaptureUnsupported
                                          : record_context_event(owner, event);
    });
}

mlc_status_t poll_marker(std::uint64_t handle, bool& reached) {
    reached = true;
    return with_event(handle, [&](const Marker& marker) {
        const ScopedContext scope(marker.owner->handle);
        const Result result = calls().query_event(marker.event);
        reached = result == kSuccess;
        return result == cuda::kNotReady ? kSuccess : result;
    });
}

mlc_status_t wait_for_marker(std::uint64_t handle) {
    return with_event(handle, [](const Marker& marker) {
        const ScopedContext scope(marker.owner->handle);
        return calls().synchronize_event(marker.event);
    });
}

mlc_status_t make_stream_wait(std::uint64_t handle, Stream stream) {
    return with_event(handle, [&](const Marker& marker) {
        if (const Result result = refuse_capture(stream)) return result;
        return calls().wait_event(stream, marker.event, 0);
    });
}

mlc_status_t destroy_marker(std::uint64_t handle) {
    Marker* marker = nullptr;
    {
        const Lock lock(marker_lock);
        marker = markers.find(handle, marker_lock);
        if (marker == nullptr) return MLC_ERR_STALE_HANDLE;
        markers.remove(handle, marker_lock);
    }
    release_marker(marker);
    return MLC_OK;
}

}  // namespace mlc::stream
