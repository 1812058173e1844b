// The copies of a block list on GPUs. Each is uploaded once, and ends with the list.
#pragma once

#include "transfer/copy.hpp"
#include "transfer/kernels/move.hpp"

namespace mlc::transfer {

// Sets the move's form and tables. False if there is no staging for them. Needs an InContext.
bool point_at_list(Gpu& gpu, Lane& lane, const layout::BlockList& list, kernel::Move& move);

}  // namespace mlc::transfer
