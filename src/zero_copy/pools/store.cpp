#include "zero_copy/pools/store.hpp"

#include "base/log.hpp"
#include "base/malloc_ptr.hpp"
#include "hook/elf_object.hpp"
#include "zero_copy/pools/peer_access.hpp"
#include "zero_copy/pools/release.hpp"

namespace mlc::zero_copy::pools {
namespace {

using pool::Block, pool::Reuse;

constexpr std::size_t kPage = 2 * kMiB;
constexpr std::size_t kWorthReleasing = 64 * kMiB;

Result allocate_slab(Store& store, std::size_t length, Address& base) {
    // The caller has cheaper ways than a wait to try first, if memory runs out.
    const NoRelease no_release;
    DevicePointer given = 0;
    if (const Result result = calls().allocate_device(&given, length)) return result;
    base = given;
    MLC_DEBUG_LOG("zero-copy pools: new slab %p+%zu", pointer_to(base), length);
    {
        const Lock lock(pools_lock);
        if (slabs.insert({.key = base, .length = length, .store = &store}) != nullptr) {
            store.pool->reserved.add(length);
            note_new_slab(*store.context, length);
            return kSuccess;
        }
    }
    calls().free_device(base);
    return cuda::kOutOfMemory;
}

// A slab that will soon have to go back is no larger than its block, so that it fits the reserve.
std::size_t slab_length_for(Store& store, std::size_t size) {
    const std::size_t preferred = store.preferred_slab_size(size);
    const Lock lock(pools_lock);
    const bool will_stay = store.pool->reserved.now + preferred <= store.pool->threshold;
    return will_stay ? preferred : align_up(size, kPage);
}

bool has_much_unused(Store& store) {
    const Lock lock(pools_lock);
    store.assert_locked();
    return store.idle_bytes() >= std::max(kWorthReleasing, store.usage.reserved / 64);
}

bool may_add_dependencies(const CudaPool& pool) {
    int allowed = 0;
    calls().pool_attribute(pool.handle, cuda::PoolAttribute::kInternalDependencies, &allowed);
    return allowed != 0;
}

// MPICH up to 4.3.0 keeps the IPC handles that it has made, and learns of a free only by defining
// cuMemFree itself.
auto free_function_of_mpi() {
    const void* found = nullptr;
    hook::for_each_object([&](const hook::Object& object, const char* /*path*/) {
        if (found == nullptr && object.definition_of("PMPI_Init") != nullptr) {
            found = object.definition_of("cuMemFree_v2");
        }
    });
    return reinterpret_cast<Result (*)(DevicePointer)>(const_cast<void*>(found));
}

}  // namespace

Store* find_store(const CudaPool& pool, const KnownContext& context) {
    Store* store = pool.stores;
    while (store != nullptr && store->context != &context) store = store->next;
    return store;
}

Store* add_store(CudaPool& pool, KnownContext& context) {
    if (open_to_peers(pool.handle, pool.device, context.handle) != kSuccess) return nullptr;
    MallocPtr<Store> created(malloc_object<Store>());
    const Lock lock(pools_lock);
    if (Store* known = find_store(pool, context); known != nullptr || !created) return known;
    created->pool = &pool;
    created->context = &context;
    created->assert_locked();
    created->usage.limit = pool.limit;
    created->next = pool.stores;
    return pool.stores = created.release();
}

void close_stores_of(const KnownContext& context) {
    for (const CudaPool* pool = cuda_pools; pool != nullptr; pool = pool->next) {
        if (Store* store = find_store(*pool, context)) store->context = nullptr;
    }
}

void delete_finished_stores() {
    Store* finished = nullptr;
    {
        const Lock lock(pools_lock);
        for (CudaPool* pool = cuda_pools; pool != nullptr; pool = pool->next) {
            for (Store** link = &pool->stores; *link != nullptr;) {
                Store& store = **link;
                store.assert_locked();
                const bool closed = pool->handle == nullptr || store.context == nullptr;
                if (closed && store.usage.reserved == 0 && store.users == 0) {
                    *link = std::exchange(store.next, std::exchange(finished, &store));
                } else {
                    link = &store.next;
                }
            }
        }
    }
    while (finished != nullptr) {
        const MallocPtr<Store> store(std::exchange(finished, finished->next));
        store->dispose();
    }
}

bool would_pin_surplus(const Store& store, const Block& block) {
    const std::size_t length = block.slab->range.length();
    return length >= kWorthReleasing && block.size < length / 8 && block.slab->used_blocks == 1 &&
           exceeds_threshold(*store.pool);
}

// Like CUDA, this makes the stream wait for another only when it can get no more memory.
Block* find_block(Store& store, std::size_t size, const stream::CallerStream& caller) {
    const stream::ScopedContext scope(store.context->handle);
    if (!scope) return nullptr;
    store.add_stream(caller);
    Block* block = store.reuse(size, caller, Reuse::kFinished);
    if (block != nullptr) {
        const Lock lock(pools_lock);
        if (!would_pin_surplus(store, *block)) return block;
    }
    if (block != nullptr) store.free(*block, caller);

    const auto grow = [&](std::size_t length) {
        const auto source = [&](std::size_t granted, Address& base) {
            return allocate_slab(store, granted, base);
        };
        return store.grow(size, length, caller, source, block) == kSuccess;
    };
    if (has_much_unused(store)) release_before_growth(*store.context, *store.pool);
    const std::size_t least = align_up(size, kPage);
    const std::size_t length = slab_length_for(store, size);
    if (grow(length) || (length != least && grow(least))) return block;

    const Reuse how = may_add_dependencies(*store.pool) ? Reuse::kWaiting : Reuse::kFinished;
    for (const pool::SizeClass size_class : {pool::kSmall, pool::kLarge}) {
        if ((block = store.reuse(size, size_class, caller, how)) != nullptr) return block;
    }
    if (release_for_lack_of_memory(store.pool) && grow(least)) return block;
    // Other pools' slabs do not count against a limit.
    return store.pool->limit == 0 && release_for_lack_of_memory() && grow(least) ? block : nullptr;
}

bool remove_slab(Address base, pool::Idle which) {
    MallocPtr<pool::Slab> removed;
    const Lock lock(pools_lock);
    Slab* slab = slabs.find(base);
    if (slab == nullptr) return false;
    slab->store->assert_locked();
    removed.reset(slab->store->remove_idle_slab(base, which));
    if (!removed) return false;
    slab->store->pool->reserved.now -= slab->length;
    slabs.erase(slab);
    return true;
}

void abandon_slab(Address base) {
    Slab slab;
    {
        const Lock lock(pools_lock);
        slab = *slabs.find(base);
        slab.store->pool->used.now -= slab.used;
    }
    for (Address at = base; slab.used != 0 && at != slab.range().end; at += pool::kGranule) {
        if (Block* block = blocks.extract(at)) slab.store->free_finished(*block);
    }
    remove_slab(base, pool::Idle::kAll);
}

void free_in_driver(const Slab& slab) {
    MLC_DEBUG_LOG("zero-copy pools: freeing slab %p+%zu", pointer_to(slab.key), slab.length);
    if (const auto through_mpi = slab.exported ? free_function_of_mpi() : nullptr) {
        through_mpi(slab.key);
    } else {
        calls().free_device(slab.key);
    }
}

}  // namespace mlc::zero_copy::pools
