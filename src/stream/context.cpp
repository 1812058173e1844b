#include "stream/context.hpp"

#include <pthread.h>

#include <utility>

#include "base/assert.hpp"
#include "base/log.hpp"
#include "base/malloc_ptr.hpp"

namespace mlc::stream {
namespace {

using Select = FunctionRef<bool(const TrackedContext&)>;

constinit Mutex context_lock;
constinit TrackedContext* newest MLC_GUARDED_BY(context_lock) = nullptr;

[[gnu::constructor(101)]] void hold_lock_across_fork() {
    const auto unlock = []() MLC_UNANALYSED { context_lock.unlock(); };
    pthread_atfork([]() MLC_UNANALYSED { context_lock.lock(); }, unlock, unlock);
}

TrackedContext* retain_first(TrackedContext* owner, Select select) MLC_REQUIRES(context_lock) {
    while (owner != nullptr && !select(*owner)) owner = owner->next;
    if (owner != nullptr) ++owner->references;
    return owner;
}

TrackedContext* retain_by_id(UniqueId id) MLC_REQUIRES(context_lock) {
    return retain_first(
        newest, [&](const TrackedContext& known) { return known.id == id && !known.gone.load(); });
}

TrackedContext* retain_next(const TrackedContext* after) {
    const Lock lock(context_lock);
    return retain_first(after != nullptr ? after->next : newest,
                        [](const TrackedContext&) { return true; });
}

// An address with nothing at it has the id zero.
Result buffer_id(DevicePointer address, UniqueId& id) {
    auto attribute = cuda::PointerAttribute::kBufferId;
    void* place = &id;
    id = 0;
    return cuda::driver()->pointer_attributes(1, &attribute, &place, address);
}

mlc_status_t add_context(Context context, UniqueId id, TrackedContext*& owner) {
    // This frees the entries of contexts that have ended unnoticed.
    for_each_context([](TrackedContext& known) { known.is_alive(); });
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
    if (result == kSuccess) {
        const Lock lock(context_lock);
        owner = retain_by_id(id);
        if (owner == nullptr) {
            created->next = newest;
            owner = newest = created.release();
        }
    }
    if (!created) {
        MLC_DEBUG_LOG("context %p (id %llu) on device %d is now tracked", context, id,
                      owner->device);
        return MLC_OK;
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
    {
        const Lock lock(context_lock);
        owner = retain_by_id(id);
    }
    if (owner != nullptr) return MLC_OK;
    if (context == nullptr) cuda::driver()->current_context(&context);
    return context != nullptr ? add_context(context, id, owner) : MLC_ERR_NO_CONTEXT;
}

mlc_status_t track_stream_context(Stream stream, TrackedContext*& owner) {
    if (!bind_calls()) return MLC_ERR_DRIVER;
    Context context = nullptr;
    const Result result = is_default(stream) ? kSuccess : calls().stream_context(stream, &context);
    return result == kSuccess ? track_context(context, owner) : status_of(result);
}

mlc_status_t track_device_context(Device device, TrackedContext*& owner) {
    if (!bind_calls()) return MLC_ERR_DRIVER;
    const cuda::Driver& driver = *cuda::driver();
    Device current = 0;
    if (driver.current_device(&current) == kSuccess && current == device &&
        track_context(nullptr, owner) == MLC_OK) {
        return MLC_OK;
    }
    owner = nullptr;
    for_each_context([&](TrackedContext& known) {
        if (owner == nullptr && known.device == device && known.retained.load() &&
            known.is_alive()) {
            retain_context(known);
            owner = &known;
        }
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

void retain_context(TrackedContext& owner) {
    const Lock lock(context_lock);
    ++owner.references;
}

void release_context(TrackedContext& owner) {
    {
        const Lock lock(context_lock);
        MLC_ASSERT(owner.references != 0);
        if (--owner.references != 0 || !owner.gone.load()) return;
        TrackedContext** link = &newest;
        while (*link != &owner) link = &(*link)->next;
        *link = owner.next;
    }
    for (CaptureProbe* probe = owner.probes.load(); probe != nullptr;) {
        std::free(std::exchange(probe, probe->next));
    }
    std::free(&owner);
}

void for_each_context(FunctionRef<void(TrackedContext&)> action) {
    for (TrackedContext* owner = retain_next(nullptr); owner != nullptr;) {
        action(*owner);
        release_context(*std::exchange(owner, retain_next(owner)));
    }
}

void ScopedContext::enter(Context context) {
    MLC_ASSERT(context != nullptr && !entered_);
    entered_ = calls().push_context(context) == kSuccess;
    if (entered_) relaxed_.emplace();
}

ScopedContext::~ScopedContext() {
    relaxed_.reset();
    Context left = nullptr;
    if (entered_) calls().pop_context(&left);
}

}  // namespace mlc::stream
