// Ranges for a profiler such as Nsight Systems, in the domain "memlocus".
#pragma once

#include "base/private.hpp"

namespace mlc::report::nvtx {

// Whether a profiler has started this process.
MLC_PRIVATE bool is_wanted();

// The first push opens the profiler's library. Without one, they do nothing.
void push(const char* prefix, const char* name);
void pop();

}  // namespace mlc::report::nvtx
