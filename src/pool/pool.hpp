// What both backings share. A pool lives while it has a handle, a call under way, or memory.
#pragma once

#include "pool/slab_heap.hpp"
#include "stream/context.hpp"

namespace mlc::pool {

using cuda::Context, cuda::DevicePointer, cuda::Handle, cuda::kSuccess, cuda::Result, cuda::Stream;
using stream::calls, stream::status_of, stream::Owner, stream::Visit;

struct Pool {
    // Fixed at creation.
    Owner* owner = nullptr;
    mlc_pool_attr_t attr{};
    Handle driver_pool = nullptr;
    bool decompress_flag = false;
    bool decompress_engine = false;
    bool is_default = false;

    // Under the lock.
    bool closed = false;  // its handle has been released
    unsigned calls_under_way = 0;
    Pool* next = nullptr;
    std::size_t used = 0;
    std::size_t used_peak = 0;
    std::size_t reserved = 0;
    std::size_t reserved_peak = 0;
    std::size_t promised = 0;  // being asked of the driver; counts against the limit
    std::size_t block_count = 0;
    std::uint64_t allocations = 0;
    std::uint64_t waits = 0;
    Heap heap;

    // What the limit leaves when `spent` bytes count against it.
    std::size_t room(std::size_t spent) const MLC_REQUIRES(pool_lock) {
        return attr.limit == 0 ? kLargestBlock : attr.limit - spent - promised;
    }

    Address hand_out(Block& block) MLC_REQUIRES(pool_lock) {
        block.holders = 1;
        blocks.insert(block);
        used += block.size;
        used_peak = std::max(used_peak, used);
        ++block_count;
        ++allocations;
        return block.base;
    }

    void take_back(const Block& block) MLC_REQUIRES(pool_lock) {
        used -= block.size;
        --block_count;
    }
};

}  // namespace mlc::pool
