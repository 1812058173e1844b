// Stream-ordered allocations that nobody has asked about yet.
//
// cudaMallocAsync takes so little time that one query of the driver would show, and so would a
// record. Most such buffers are never looked up. So while nobody listens for allocations, we note
// only its range, which a replay needs. The first lookup finds no record and asks the driver.
#pragma once

#include "base/function_ref.hpp"
#include "base/range.hpp"
#include "base/state_lock.hpp"

namespace mlc::cuda {

// False if the allocation needs a record after all.
[[nodiscard]] bool sketch(Range range) MLC_EXCLUDES(state_lock);

// It has a record now, or needs none.
bool drop_sketch(Address base) MLC_REQUIRES(state_lock);

// 0 when there are none.
Address any_sketch() MLC_REQUIRES(state_lock);

// Announces and makes the free of a sketched allocation, and returns its length. Does nothing, and
// returns 0, if there is no such sketch or it may not go without a record.
std::size_t free_sketched(Address base, FunctionRef<void()> free) MLC_EXCLUDES(state_lock);

}  // namespace mlc::cuda
