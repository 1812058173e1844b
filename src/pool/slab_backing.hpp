// The slab backing: gets a pool's slabs from its context, and chooses when to wait, grow and
// shrink.
#pragma once

#include "pool/pool.hpp"

namespace mlc::pool::slab_backing {

// `size` is a multiple of kGranule.
mlc_status_t allocate(Pool& pool, std::size_t size, Stream stream, Block*& block);

// True if a closed pool now has a slab to give back.
bool free(Pool& pool, Block& block, Stream stream);

mlc_status_t trim(Pool& pool, std::size_t keep);

}  // namespace mlc::pool::slab_backing
