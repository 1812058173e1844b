// Serves CUDA's stream-ordered allocations from slabs that legacy IPC accepts.
#pragma once

#include "zero_copy/part.hpp"

namespace mlc::zero_copy::pools {

extern const Part kPart;

}  // namespace mlc::zero_copy::pools
