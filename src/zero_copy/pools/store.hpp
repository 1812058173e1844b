// The slabs that one pool has in one context, and how a request finds a block in them.
#pragma once

#include "zero_copy/pools/state.hpp"

namespace mlc::zero_copy::pools {

// It is closed when its pool or its context ends, and deleted once it has no slab either.
struct Store : pool::SlabPool {
    Store() : SlabPool(pools_lock) {}

    // Tells clang's analysis that the two are one lock.
    void assert_locked() const MLC_REQUIRES(pools_lock) MLC_ANALYSED(assert_capability(mutex)) {}

    // Under the lock.
    CudaPool* pool = nullptr;
    KnownContext* context = nullptr;  // null once that has ended
    unsigned users = 0;               // threads that are releasing its slabs
    Store* next = nullptr;            // of the same pool
};

Store* find_store(const CudaPool& pool, const KnownContext& context) MLC_REQUIRES(pools_lock);

// Null if there is no memory, or if the pool's peers cannot be given access.
Store* add_store(CudaPool& pool, KnownContext& context) MLC_EXCLUDES(pools_lock);

void close_stores_of(const KnownContext& context) MLC_REQUIRES(pools_lock);
void delete_finished_stores() MLC_EXCLUDES(pools_lock);

// Whether a block that has just been cut would keep a far larger slab from going back.
bool would_pin_surplus(const Store& store, const pool::Block& block) MLC_REQUIRES(pools_lock);

// For when the stream has freed nothing that fits. `size` is a multiple of the granule.
pool::Block* find_block(Store& store, std::size_t size, const stream::CallerStream& caller)
    MLC_EXCLUDES(pools_lock);

// Takes an unused slab out of its store and the table. It is then the caller's to free.
bool remove_slab(Address base, pool::Idle which) MLC_EXCLUDES(pools_lock);

// Forgets a slab whose memory has ended, with its blocks.
void abandon_slab(Address base) MLC_EXCLUDES(pools_lock);

// Needs the slab's context to be current, and the slab not to be in the table. It waits for that
// context.
void free_in_driver(const Slab& slab);

}  // namespace mlc::zero_copy::pools
