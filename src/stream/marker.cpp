#include "stream/marker.hpp"

#include <pthread.h>

#include <cinttypes>

#include "base/assert.hpp"
#include "base/function_ref.hpp"
#include "base/log.hpp"
#include "stream/context_wait.hpp"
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

// Also refuses the legacy stream if using it would invalidate another stream's capture, and keeps
// such a capture from beginning meanwhile.
Result outside_capture(Stream stream, FunctionRef<Result()> use) {
    std::optional<NoCapture> hold;
    if (is_legacy(stream)) hold.emplace();
    int capturing = 0;
    if (const Result result = calls().is_capturing(stream, &capturing)) return result;
    return capturing != 0 ? cuda::kCaptureUnsupported : use();
}

using Record = FunctionRef<Result(const TrackedContext&, Handle&)>;

mlc_status_t record_marker(Marker& marker, Record record, std::uint64_t& handle) {
    const ScopedContext scope(*marker.owner);
    if (!scope) return MLC_ERR_CONTEXT_GONE;
    if (const Result result = record(*marker.owner, marker.event)) return status_of(result);
    Context context = marker.owner->handle;
    const std::uint64_t added = markers.add(marker, marker_lock);
    if (added == 0) {
        if (marker.event != nullptr) calls().destroy_event(marker.event);
        return MLC_ERR_NO_MEMORY;
    }
    MLC_DEBUG_LOG("marker %#" PRIx64 " recorded in context %p", added, context);
    handle = added;
    return MLC_OK;
}

// Takes over the caller's reference to `owner`.
mlc_status_t add_marker(TrackedContext& owner, std::uint64_t& handle, Record record) {
    auto* marker = malloc_object<Marker>();
    if (marker != nullptr) marker->owner = &owner;
    const mlc_status_t status =
        marker != nullptr ? record_marker(*marker, record, handle) : MLC_ERR_NO_MEMORY;
    if (status != MLC_OK) {
        std::free(marker);
        release_context(owner);
    }
    return status;  // NOLINT(clang-analyzer-unix.Malloc): on success the table owns it
}

void release_marker(Marker* marker) {
    {
        const Lock lock(marker_lock);
        MLC_ASSERT(marker->references != 0);
        if (--marker->references != 0) return;
    }
    if (marker->event != nullptr && marker->owner->is_alive()) calls().destroy_event(marker->event);
    release_context(*marker->owner);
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

mlc_status_t record_stream_marker(Stream stream, std::uint64_t& handle) {
    if (stream == MLC_ANY_STREAM) return MLC_ERR_INVALID_ARGUMENT;
    TrackedContext* owner = nullptr;
    if (const mlc_status_t status = track_stream_context(stream, owner)) return status;
    return add_marker(*owner, handle, [&](const TrackedContext&, Handle& event) {
        return outside_capture(stream, [&] {
            return new_event(event, [&] { return calls().record_event(event, stream); });
        });
    });
}

mlc_status_t record_context_marker(Context context, std::uint64_t& handle) {
    TrackedContext* owner = nullptr;
    if (const mlc_status_t status = track_context(context, owner)) return status;
    return add_marker(*owner, handle, [](const TrackedContext& context_owner, Handle& event) {
        return mark_context(context_owner, event);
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
    if (stream == MLC_ANY_STREAM) return MLC_ERR_INVALID_ARGUMENT;
    return with_event(handle, [&](const Marker& marker) {
        return outside_capture(stream, [&] { return calls().wait_event(stream, marker.event, 0); });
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
