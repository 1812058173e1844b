#include "pool/pool_table.hpp"

#include <pthread.h>

#include "base/malloc_ptr.hpp"
#include "pool/driver_backing.hpp"
#include "pool/slab_backing.hpp"

namespace mlc::pool {

constinit BlockIndex held_blocks;
constinit std::array<Shared<PoolSlot*>, kIndexBits> slot_chunks;

namespace {

// A handle's payload, from the lowest bit: the slot's index, its generation, and for a default pool
// the kind and the device.
constexpr unsigned kGenerationBits = 26;
constexpr unsigned kKindShift = kIndexBits + kGenerationBits;
constexpr unsigned kKindBits = 3;
constexpr std::uint32_t kGenerations = 1U << kGenerationBits;

// The table's lock comes before a pool's, and the queue's after.
constinit Mutex table_lock;
constinit PoolSlot* free_slots MLC_GUARDED_BY(table_lock) = nullptr;
constinit Mutex queue_lock;
constinit Pool* queue MLC_GUARDED_BY(queue_lock) = nullptr;

void for_each_slot(FunctionRef<void(PoolSlot&)> action) {
    for (unsigned chunk = 0; slot_chunks[chunk].load() != nullptr; ++chunk) {
        for (PoolSlot& slot : std::span(slot_chunks[chunk].load(), kFirstChunkSlots << chunk)) {
            action(slot);
        }
    }
}

void lock_all() MLC_UNANALYSED {
    table_lock.lock();
    for_each_slot([](PoolSlot& slot) MLC_UNANALYSED { slot.mutex.lock(); });
    queue_lock.lock();
    held_blocks.lock_all();
}

void unlock_all() MLC_UNANALYSED {
    held_blocks.unlock_all();
    queue_lock.unlock();
    for_each_slot([](PoolSlot& slot) MLC_UNANALYSED { slot.mutex.unlock(); });
    table_lock.unlock();
}

[[gnu::constructor(101)]] void hold_locks_across_fork() {
    pthread_atfork(lock_all, unlock_all, unlock_all);
}

bool add_chunk(unsigned chunk) {
    const std::uint32_t count = kFirstChunkSlots << chunk;
    const std::uint32_t first_index = count - kFirstChunkSlots;
    if (first_index + count > 1U << kIndexBits) return false;
    MallocPtr<PoolSlot> slots(
        static_cast<PoolSlot*>(std::aligned_alloc(alignof(PoolSlot), count * sizeof(PoolSlot))));
    if (!slots) return false;
    std::uninitialized_value_construct_n(slots.get(), count);
    const Lock lock(table_lock);
    if (slot_chunks[chunk].load() != nullptr) return true;
    for (std::uint32_t i = count; i-- != 0;) {
        PoolSlot& slot = slots.get()[i];
        slot.index = first_index + i;
        slot.next_free = std::exchange(free_slots, &slot);
    }
    slot_chunks[chunk].store(slots.release());
    return true;
}

PoolSlot* take_slot() {
    for (unsigned chunk = 0;;) {
        {
            const Lock lock(table_lock);
            if (free_slots != nullptr) return std::exchange(free_slots, free_slots->next_free);
            while (slot_chunks[chunk].load() != nullptr) ++chunk;
        }
        if (!add_chunk(chunk)) return nullptr;
    }
}

// Deletes the pool if it is closed and empty, and this was its last reference.
void release_pool(Pool* pool) {
    {
        const Lock lock(pool->mutex);
        MLC_ASSERT(pool->references != 0);
        if (--pool->references != 0 || !pool->closed) return;
        if (pool->usage.blocks != 0 || pool->usage.reserved != 0) return;
        pool->slot->pool = nullptr;
    }
    delete_pool(pool);
}

Pool* take_from_queue() {
    Pool* pool = nullptr;
    {
        const Lock lock(queue_lock);
        if (queue == nullptr) return nullptr;
        pool = std::exchange(queue, queue->next_queued);
    }
    const Lock lock(pool->mutex);
    pool->queued = false;
    return pool;
}

bool has_blocks(Pool& pool) {
    const Lock lock(pool.mutex);
    return pool.usage.blocks != 0;
}

}  // namespace

Pool* new_pool(TrackedContext& owner) {
    MallocPtr<void> memory(std::malloc(sizeof(Pool)));
    PoolSlot* slot = memory ? take_slot() : nullptr;
    if (slot == nullptr) return nullptr;
    Pool* pool = new (memory.release()) Pool(slot->mutex);
    pool->slot = slot;
    pool->owner = &owner;
    stream::retain_context(owner);
    return pool;
}

void delete_pool(Pool* pool) {
    if (pool->driver_pool != nullptr) driver_backing::close(*pool);
    pool->dispose(pool->owner->is_alive());
    stream::release_context(*pool->owner);
    PoolSlot& slot = *pool->slot;
    std::free(pool);
    // A slot that has run out of generations is not used again.
    const Lock lock(table_lock);
    if (slot.generation + 1 != kGenerations) slot.next_free = std::exchange(free_slots, &slot);
}

std::uint64_t open_handle(Pool& pool) {
    std::uint64_t payload = 0;
    if (pool.is_default) {
        payload = static_cast<std::uint64_t>(pool.owner->device) << kKindBits | pool.attr.kind;
    }
    PoolSlot& slot = *pool.slot;
    const Lock lock(pool.mutex);
    pool.usage.limit = pool.attr.limit;
    payload = (payload << kGenerationBits | ++slot.generation) << kIndexBits | slot.index;
    slot.pool = &pool;
    return slot.handle = make_handle(HandleType::kPool, payload);
}

mlc_status_t close_handle(std::uint64_t handle, bool even_if_default) {
    return with_pool(handle, [&](Pool& pool) {
        if (pool.is_default && !even_if_default) return MLC_ERR_INVALID_ARGUMENT;
        const Lock lock(pool.mutex);
        if (std::exchange(pool.closed, true)) return MLC_ERR_STALE_HANDLE;
        pool.slot->handle = 0;
        pool.on_idle_slab = [](SlabPool& idle)
                                MLC_UNANALYSED { queue_for_trim(static_cast<Pool&>(idle)); };
        if (pool.heap.idle_bytes() != 0) queue_for_trim(pool);
        return MLC_OK;
    });
}

mlc_status_t with_pool(std::uint64_t handle, FunctionRef<mlc_status_t(Pool&)> action) {
    PoolSlot* slot = slot_of(handle);
    if (slot == nullptr) return MLC_ERR_STALE_HANDLE;
    Pool* pool = nullptr;
    {
        const Lock lock(slot->mutex);
        if (slot->handle != handle) return MLC_ERR_STALE_HANDLE;
        pool = slot->pool;
        ++pool->references;
    }
    const mlc_status_t status = action(*pool);
    release_pool(pool);
    return status;
}

void for_each_pool(FunctionRef<void(Pool&)> visit) {
    for_each_slot([&](PoolSlot& slot) {
        const Lock lock(slot.mutex);
        if (slot.pool != nullptr) visit(*slot.pool);
    });
}

std::optional<EndedDefaultPool> ended_default_pool(std::uint64_t handle) {
    PoolSlot* slot = slot_of(handle);
    const std::optional<std::uint64_t> payload = handle_payload(HandleType::kPool, handle);
    if (slot == nullptr || !payload) return std::nullopt;
    const std::uint64_t kind = (*payload >> kKindShift) % (1U << kKindBits);
    const std::uint64_t generation = (*payload >> kIndexBits) % kGenerations;
    const Lock lock(slot->mutex);
    if (kind == 0 || kind > MLC_KIND_MANAGED || generation - 1 >= slot->generation) {
        return std::nullopt;
    }
    return EndedDefaultPool{static_cast<mlc_kind_t>(kind),
                            static_cast<int>(*payload >> (kKindShift + kKindBits))};
}

void queue_for_trim(Pool& pool) {
    MLC_ASSERT(pool.closed);
    if (std::exchange(pool.queued, true)) return;
    ++pool.references;
    const Lock lock(queue_lock);
    pool.next_queued = std::exchange(queue, &pool);
}

// It stops at the first that must stay, so that closing many pools meanwhile takes linear time.
bool trim_closed_pools(Patience patience) {
    bool trimmed = false;
    for (bool refused = false; !refused;) {
        Pool* pool = take_from_queue();
        if (pool == nullptr) break;
        const Result result =
            pool->is_slab()
                ? slab_backing::trim(*pool, 0, has_blocks(*pool) ? Patience::kNone : patience)
                : kSuccess;
        refused = result == cuda::kCaptureUnsupported || result == cuda::kNotReady;
        if (refused) {
            const Lock lock(pool->mutex);
            queue_for_trim(*pool);
        }
        trimmed = trimmed || !refused;
        release_pool(pool);
    }
    return trimmed;
}

bool trim_pools_of_idle_contexts(Patience patience) {
    bool trimmed = trim_closed_pools(Patience::kNone);
    for_each_slot([&](PoolSlot& slot) MLC_UNANALYSED {
        std::uint64_t handle = 0;
        {
            const Lock lock(slot.mutex);
            if (slot.handle == 0 || slot.pool->heap.idle_bytes() == 0) return;
            handle = slot.handle;
        }
        trimmed |= with_pool(handle, [&](Pool& pool) {
                       const Result result = slab_backing::trim(pool, 0, patience);
                       if (result == cuda::kNotReady) patience = Patience::kNone;
                       return status_of(result);
                   }) == MLC_OK;
    });
    return trimmed;
}

}  // namespace mlc::pool
