// The handles of pools, and the end of a pool's life.
//
// A handle leads to a slot without any lock. Slots are never freed, and hold the pools' locks, so a
// stale handle is found out under the one lock that the call needs anyway.
#pragma once

#include <bit>
#include <optional>

#include "base/handle.hpp"
#include "pool/pool.hpp"

namespace mlc::pool {

struct alignas(kCacheLine) PoolSlot {
    Mutex mutex;
    std::uint32_t index = 0;
    std::uint64_t handle = 0;  // zero unless the pool is open
    Pool* pool = nullptr;
    std::uint32_t generation = 0;
    PoolSlot* next_free = nullptr;  // under the table's lock
};

// Each chunk of slots is twice as long as the one before.
constexpr unsigned kIndexBits = 24;
constexpr std::uint32_t kFirstChunkSlots = 16;
extern constinit std::array<Shared<PoolSlot*>, kIndexBits> slot_chunks;

// The only slot that the handle could be valid in, or null.
inline PoolSlot* slot_of(std::uint64_t handle) {
    const std::uint32_t place = (handle >> kHandleTypeBits) % (1U << kIndexBits) + kFirstChunkSlots;
    PoolSlot* chunk = slot_chunks[std::bit_width(place / kFirstChunkSlots) - 1].load();
    return chunk != nullptr && handle != 0 ? &chunk[place - std::bit_floor(place)] : nullptr;
}

// A pool with a slot but no handle. Null if there is no memory.
Pool* new_pool(TrackedContext& owner);
void delete_pool(Pool* pool);

std::uint64_t open_handle(Pool& pool);
mlc_status_t close_handle(std::uint64_t handle, bool even_if_default);

// Runs `action` with a reference to the pool.
mlc_status_t with_pool(std::uint64_t handle, FunctionRef<mlc_status_t(Pool&)> action);

// Runs `visit` on each pool, open or closed, under its lock.
void for_each_pool(FunctionRef<void(Pool&)> visit);

// A default pool is deleted after its context's end. Its handle still tells what it was.
struct EndedDefaultPool {
    mlc_kind_t kind;
    int device;
};
std::optional<EndedDefaultPool> ended_default_pool(std::uint64_t handle);

// For a closed pool that has memory to give back.
void queue_for_trim(Pool& pool) MLC_REQUIRES(pool.mutex);

// Trims the queued pools, and deletes those that are then empty. A pool stays in the queue if a
// graph freed its last block, on a thread that may not call CUDA, or if its context is capturing or
// stays busy. The patience is for pools with no blocks left. True if any was trimmed.
bool trim_closed_pools(Patience patience = Patience::kBrief);

// Frees the unused slabs of every pool whose context has no work. True if there were any.
bool trim_pools_of_idle_contexts(Patience patience);

}  // namespace mlc::pool
