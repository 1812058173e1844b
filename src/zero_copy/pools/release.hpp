// When unused slabs go back to the driver. cuMemFree waits for the whole context, and a kernel may
// be waiting for work that is not yet queued. So they go only where the program has just waited for
// the context, where it is idle, or where the alternative is to run out of memory.
#pragma once

#include "zero_copy/pools/state.hpp"

namespace mlc::zero_copy::pools {

// Each runs the program's own wait, and returns its status. Null is the current context.
Result release_after_context_wait(Context context, FunctionRef<Result()> wait);
Result release_after_stream_wait(FunctionRef<Result()> wait);

// For a trim or a pool's end. What a busy context holds goes at a later wait.
void release_where_idle();

// For a pool whose unused slabs do not fit a request. The context must be current.
void release_before_growth(KnownContext& context, const CudaPool& pool);

// Whether any memory went back. It may wait. Null is every pool.
bool release_for_lack_of_memory(const CudaPool* pool = nullptr);

// A slab has become unused, or a pool is to keep less.
void note_surplus(KnownContext& context) MLC_REQUIRES(pools_lock);
void note_surplus_everywhere() MLC_EXCLUDES(pools_lock);
bool exceeds_threshold(const CudaPool& pool) MLC_REQUIRES(pools_lock);

void note_new_slab(KnownContext& context, std::size_t length) MLC_REQUIRES(pools_lock);

}  // namespace mlc::zero_copy::pools
