#include "stream/context.hpp"

#include "base/assert.hpp"
#include "base/log.hpp"
#include "base/malloc_ptr.hpp"

namespace mlc::stream {
namespace {

constinit std::atomic<TrackedContext*> newest{nullptr};

template <class Select>
TrackedContext* find_context(TrackedContext* first, Select select) {
    for (TrackedContext* owner = first; owner != nullptr; owner = owner->next) {
        if (!owner->gone.load() && select(*owner)) return owner;
    }
    return nullptr;
}

// An address with nothing at it has the id zero.
Result buffer_id(DevicePointer address, UniqueId& id) {
    auto attribute = cuda::PointerAttribute::kBufferId;
    void* place = &id;
    id = 0;
    return cuda::driver()->pointer_attributes(1, &attribute, &place, address);
}

mlc_status_t add_context(Context context, UniqueId id, TrackedContext*& owner) {
    MallocPtr<TrackedContext> created(malloc_object<TrackedContext>());
    if (!created) return MLC_ERR_NO_MEMORY;
    const ScopedContext scope(context);
    if (!scope) return MLC_ERR_CONTEXT_GONE;
    created->handle = context;
    created->id = id;
    Result result = cuda::driver()->current_device(&created->device);
    if (result == kSuccess) result = calls().allocate_device(&created->sentinel, 1);
    if (result != kSuccess) return status_of(result);

    result = buffer_id(created->sentinel, created->sentinel_id);
    created->next = newest.load();
    while (result == kSuccess) {
        owner = find_context(created->next,
                             [&](const TrackedContext& other) { return other.id == id; });
        if (owner != nullptr) break;
        if (newest.compare_exchange_weak(created->next, created.get())) {
            owner = created.release();
            MLC_DEBUG_LOG("context %p (id %llu) on device %d is now tracked", context, id,
                          owner->device);
            return MLC_OK;
        }
    }
    calls().free_device(created->sentinel);
    return status_of(result);
}

}  // namespace

bool TrackedContext::is_alive() {
    if (gone.load()) return false;
    UniqueId found = 0;
    const Result result =
        calls_disabled_by_fork() ? cuda::kDeinitialized : buffer_id(sentinel, found);
    if (result == kSuccess && found == sentinel_id) return true;
    // Any other failure may be temporary.
    if (result == kSuccess || result == cuda::kDeinitialized) {
        MLC_DEBUG_LOG("context %p (id %llu) has ended", handle, id);
        gone.store(true);
    }
    return false;
}

mlc_status_t track_context(Context context, TrackedContext*& owner) {
    if (!bind_calls()) return MLC_ERR_DRIVER;
    UniqueId id = 0;
    if (const Result result = calls().context_id(context, &id)) {
        // Drivers differ in the error that they return when no context is current.
        const bool none = context == nullptr && result == cuda::kInvalidValue;
        return none ? MLC_ERR_NO_CONTEXT : status_of(result);
    }
    owner =
        find_context(newest.load(), [&](const TrackedContext& known) { return known.id == id; });
    if (owner != nullptr) return MLC_OK;
    if (context == nullptr) cuda::driver()->current_context(&context);
    return context != nullptr ? add_context(context, id, owner) : MLC_ERR_NO_CONTEXT;
}

mlc_status_t track_device_context(Device device, TrackedContext*& owner) {
    if (!bind_calls()) return MLC_ERR_DRIVER;
    const cuda::Driver& driver = *cuda::driver();
    Device current = 0;
    if (driver.current_device(&current) == kSuccess && current == device &&
        track_context(nullptr, owner) == MLC_OK) {
        return MLC_OK;
    }
    owner = find_context(newest.load(), [&](TrackedContext& known) {
        return known.device == device && known.retained.load() && known.is_alive();
    });
    if (owner != nullptr) return MLC_OK;

    MLC_TRACE_LOG("device %d has no current context; retaining its primary one", device);
    Context primary = nullptr;
    Result result = calls().init(0);
    if (result == kSuccess) result = driver.retain_primary(&primary, device);
    if (result != kSuccess) return status_of(result);
    const mlc_status_t status = track_context(primary, owner);
    if (status == MLC_OK) {
        owner->retained.store(true);
    } else {
        driver.release_primary(device);
    }
    return status;
}

void ScopedContext::enter(Context context) {
    MLC_ASSERT(context != nullptr && !entered_);
    entered_ = calls().push_context(context) == kSuccess;
    int mode = cuda::kCaptureRelaxed;
    if (entered_ && calls().exchange_capture_mode(&mode) == kSuccess) capture_mode_ = mode;
}

ScopedContext::~ScopedContext() {
    if (capture_mode_) calls().exchange_capture_mode(&*capture_mode_);
    Context left = nullptr;
    if (entered_) calls().pop_context(&left);
}

}  // namespace mlc::stream
