// The state that both backings share. A pool exists while it has a handle, an active call or
// memory.
#pragma once

#include "pool/slab_heap.hpp"
#include "stream/context.hpp"

namespace mlc::pool {

using cuda::Context, cuda::DevicePointer, cuda::Handle, cuda::kSuccess, cuda::Result, cuda::Stream;
using stream::calls, stream::status_of, stream::TrackedContext, stream::ScopedContext;

struct Pool {
    // Fixed at creation.
    TrackedContext* owner = nullptr;
    mlc_pool_attr_t attr{};
    Handle driver_pool = nullptr;
    bool decompress_flag = false;
    bool decompress_engine = false;
    bool is_default = false;

    // Under the lock.
    bool closed = false;  // its handle has been released
    unsigned active_calls = 0;
    Pool* next = nullptr;
    std::size_t used = 0;
    std::size_t used_peak = 0;
    std::size_t reserved = 0;
    std::size_t reserved_peak = 0;
    std::size_t pending = 0;  // bytes being requested from the driver; they count against the limit
    std::size_t block_count = 0;
    std::uint64_t allocations = 0;
    std::uint64_t waits = 0;
    SlabHeap heap;

    // What the limit leaves when `spent` bytes count against it.
    std::size_t room_under_limit(std::size_t spent) const MLC_REQUIRES(pool_lock) {
        MLC_ASSERT(attr.limit == 0 || spent + pending <= attr.limit);
        return attr.limit == 0 ? kLargestBlock : attr.limit - spent - pending;
    }

    Address note_allocated(Block& block) MLC_REQUIRES(pool_lock) {
        block.references = 1;
        block_table.insert(block);
        used += block.size;
        used_peak = std::max(used_peak, used);
        ++block_count;
        ++allocations;
        return block.base;
    }

    void note_freed(const Block& block) MLC_REQUIRES(pool_lock) {
        MLC_ASSERT(block.pool == this && !block.held_by_user);
        MLC_ASSERT(block_count != 0 && used >= block.size);
        used -= block.size;
        --block_count;
    }
};

}  // namespace mlc::pool
