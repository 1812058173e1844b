// The slab backing: gets slabs from the driver for the heap, and orders reuse between streams.
//
// Only a stream's id is stored. Its handle may dangle by the time another stream wants the block,
// so that other stream waits for the whole context instead.
#pragma once

#include "pool/pool.hpp"

namespace mlc::pool::slab_backing {

// `size` is a multiple of kGranule.
mlc_status_t allocate(Pool& pool, std::size_t size, Stream stream, Address& base)
    MLC_EXCLUDES(pool_lock);

// True if a closed pool now has a slab to give back.
bool free(Block& block, Stream stream) MLC_EXCLUDES(pool_lock);

mlc_status_t trim(Pool& pool, std::size_t keep) MLC_EXCLUDES(pool_lock);

}  // namespace mlc::pool::slab_backing
