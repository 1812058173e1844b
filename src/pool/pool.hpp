// A pool that has a public handle. It exists while it has that handle, a reference or memory.
//
// Both backings use the slab pool's lock, counters and fences. The driver backing gives it no
// slab.
#pragma once

#include "pool/block_index.hpp"
#include "pool/slab_pool.hpp"
#include "stream/context_wait.hpp"

namespace mlc::pool {

using cuda::Context, cuda::DevicePointer, cuda::Handle, cuda::Stream;
using stream::calls, stream::status_of, stream::Patience, stream::TrackedContext,
    stream::ScopedContext;

struct PoolSlot;

struct Pool : SlabPool {
    using SlabPool::SlabPool;

    bool is_slab() const { return attr.backing == MLC_BACKING_SLAB; }
    bool may_wait() const { return (attr.flags & MLC_POOL_NO_CONTEXT_WAIT) == 0; }

    // The size is from 1 to kLargestBlock.
    Request request_for(std::size_t size, bool alone) const {
        return Request::of(align_up(size, kGranule),
                           alone || (attr.flags & MLC_POOL_ONE_BLOCK_PER_SLAB) != 0);
    }

    // Fixed at creation.
    PoolSlot* slot = nullptr;
    TrackedContext* owner = nullptr;
    mlc_pool_attr_t attr{};
    Handle driver_pool = nullptr;
    bool decompress_flag = false;
    bool decompress_engine = false;
    bool is_default = false;

    // Under the lock.
    bool closed = false;      // its handle has been released
    bool queued = false;      // to be trimmed
    unsigned references = 0;  // calls under way, and the queue
    Pool* next_queued = nullptr;
};

// Of the blocks that users hold, in all pools with handles.
extern constinit BlockIndex held_blocks;

}  // namespace mlc::pool
