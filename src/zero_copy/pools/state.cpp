#include "zero_copy/pools/state.hpp"

#include <utility>

#include "base/malloc_ptr.hpp"
#include "stream/context.hpp"
#include "track/lookup.hpp"

namespace mlc::zero_copy::pools {

constinit Mutex pools_lock;
constinit SortedTable<Slab> slabs;
constinit CudaPool* cuda_pools = nullptr;
constinit pool::BlockIndex blocks;
constinit std::uint64_t free_clock = 0;

namespace {

constinit KnownContext* contexts MLC_GUARDED_BY(pools_lock) = nullptr;
constinit NoRelease* scopes MLC_GUARDED_BY(pools_lock) = nullptr;

// Puts `value` in the first spare node of the list, or else in `created`. Null if there is neither.
template <class Node, class IsSpare>
Node* place(Node*& list, MallocPtr<Node>& created, Node value, const IsSpare& is_spare) {
    Node* node = list;
    while (node != nullptr && !is_spare(*node)) node = node->next;
    if (node == nullptr) {
        if (!created) return nullptr;
        created->next = list;
        node = list = created.release();
    }
    value.next = node->next;
    *node = value;
    return node;
}

}  // namespace

CudaPool* find_pool(Handle handle) {
    if (handle == nullptr) return nullptr;
    CudaPool* pool = cuda_pools;
    while (pool != nullptr && pool->handle != handle) pool = pool->next;
    return pool;
}

void add_pool(Handle handle, Device device, std::size_t limit) {
    std::uint64_t threshold = 0;
    calls().pool_attribute(handle, cuda::PoolAttribute::kReleaseThreshold, &threshold);
    MallocPtr<CudaPool> created(malloc_object<CudaPool>());
    const Lock lock(pools_lock);
    if (find_pool(handle) != nullptr) return;
    place(cuda_pools, created,
          {.handle = handle, .device = device, .limit = limit, .threshold = threshold},
          [](const CudaPool& old) { return old.handle == nullptr && old.stores == nullptr; });
}

KnownContext* find_context(Context handle) {
    if (handle == nullptr) return nullptr;
    KnownContext* context = contexts;
    while (context != nullptr && context->handle != handle) context = context->next;
    return context;
}

KnownContext* add_context(Context handle) {
    stream::TrackedContext* tracked = nullptr;
    if (stream::track_context(handle, tracked) != MLC_OK) return nullptr;
    const Device device = tracked->device;
    // A green context's memory belongs to the primary context, and outlives it.
    const bool owns_memory = track::look_up(tracked->sentinel).context == handle;
    stream::release_context(*tracked);
    if (!owns_memory) return nullptr;
    const bool is_primary = active_primary_context(device) == handle;
    MallocPtr<KnownContext> created(malloc_object<KnownContext>());
    const Lock lock(pools_lock);
    if (KnownContext* known = find_context(handle)) return known;
    return place(contexts, created, {.handle = handle, .device = device, .is_primary = is_primary},
                 [](const KnownContext& old) { return old.handle == nullptr; });
}

void for_each_context(FunctionRef<void(KnownContext&)> visit) {
    const auto next_after = [](const KnownContext* previous) {
        const Lock lock(pools_lock);
        KnownContext* context = previous != nullptr ? previous->next : contexts;
        while (context != nullptr && context->handle == nullptr) context = context->next;
        return context;
    };
    for (KnownContext* context = nullptr; (context = next_after(context)) != nullptr;) {
        visit(*context);
    }
}

bool primary_is_active(Device device) {
    unsigned flags = 0;
    int active = 0;
    return calls().primary_state(device, &flags, &active) == kSuccess && active != 0;
}

Context active_primary_context(Device device) {
    Context context = nullptr;
    if (!primary_is_active(device) || calls().retain_primary(&context, device) != kSuccess) {
        return nullptr;
    }
    calls().release_primary(device);
    return context;
}

NoRelease::NoRelease() {
    const Lock lock(pools_lock);
    next_ = std::exchange(scopes, this);
}

NoRelease::~NoRelease() {
    const Lock lock(pools_lock);
    NoRelease** link = &scopes;
    while (*link != nullptr && *link != this) link = &(*link)->next_;
    if (*link != nullptr) *link = next_;
}

bool NoRelease::applies() {
    for (const NoRelease* scope = scopes; scope != nullptr; scope = scope->next_) {
        if (pthread_equal(scope->thread_, pthread_self()) != 0) return true;
    }
    return false;
}

void hold_locks_across_fork() {
    static constexpr auto kUnlock = []() MLC_UNANALYSED {
        blocks.unlock_all();
        pools_lock.unlock();
    };
    pthread_atfork(
        []() MLC_UNANALYSED {
            pools_lock.lock();
            blocks.lock_all();
        },
        kUnlock,
        []() MLC_UNANALYSED {
            scopes = nullptr;
            kUnlock();
        });
}

}  // namespace mlc::zero_copy::pools
