// VMM memory travels as if by legacy IPC.
#pragma once

#include "zero_copy/part.hpp"

namespace mlc::zero_copy {

extern const Part kVmm;

}  // namespace mlc::zero_copy
