// The driver backing: a CUmemoryPool allocates, and we keep the counters and the limit.
#pragma once

#include "pool/pool.hpp"

namespace mlc::pool::driver_backing {

// Needs a ScopedContext.
mlc_status_t open(Pool& pool);
void close(const Pool& pool);

mlc_status_t allocate(Pool& pool, std::size_t size, Stream stream, Block*& block);

// On failure the block is as it was. `drained` is set if a closed pool has no blocks left.
mlc_status_t free(Pool& pool, Block& block, Stream stream, bool& drained);

Result trim(Pool& pool, std::size_t keep, Patience patience);
void read_reserved(const Pool& pool, mlc_pool_info_t& info);

// Whether the address is among the last few that were freed to any driver pool.
bool was_freed_recently(Address base);

}  // namespace mlc::pool::driver_backing
