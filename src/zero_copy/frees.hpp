// A free reaches the peers whose transports have mapped the memory.
#pragma once

#include "zero_copy/part.hpp"

namespace mlc::zero_copy {

extern const Part kFrees;

}  // namespace mlc::zero_copy
