// A CUDA pool's memory outlives every context, and a slab does not. So when its context is about to
// end, a slab with blocks out is copied into a VMM chunk, which is then mapped where the slab was.
// Such a survivor serves no new block, and goes when its last one has been freed.
#pragma once

#include "zero_copy/pools/state.hpp"

namespace mlc::zero_copy::pools {

// Needs the slab's context to be current. Zero if there is no memory for the chunk.
cuda::AllocationHandle copy_to_chunk(Range slab, Device device);

// Maps every survivor that has no mapping yet. One whose address has been taken is lost.
void map_survivors();

// Gives the pool's survivors the access that the pool now has.
void update_access_of_survivors(const CudaPool& pool);

// For a survivor that has left the table.
void unmap_survivor(const Slab& slab);

void warn_of_loss(Address slab, const char* why);

}  // namespace mlc::zero_copy::pools
