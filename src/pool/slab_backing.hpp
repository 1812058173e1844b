// The slab backing: gets a pool's slabs from its context, and chooses when to wait, grow and
// shrink.
#pragma once

#include "pool/pool.hpp"

namespace mlc::pool::slab_backing {

mlc_status_t allocate(Pool& pool, const Request& request, Stream stream, Block*& block);

// True if a closed pool now has a slab to give back.
bool free(Pool& pool, Block& block, Stream stream);

// kNotReady if the context is still busy when the patience ends.
Result trim(Pool& pool, std::size_t keep, Patience patience);

}  // namespace mlc::pool::slab_backing
