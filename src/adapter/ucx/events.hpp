// Forwards memlocus's events to UCX, in place of UCX's own CUDA hooks.
#pragma once

#include "adapter/ucx/instance.hpp"

namespace mlc::adapter::ucx {

// Starts with frees, which are all that UCX's registration caches need. False if they would be
// incomplete. `others` is given the memory type events that anyone else dispatches.
[[nodiscard]] bool forward_frees(Instance& ucx, Callback others);

// Adds allocations, once a handler wants them.
void forward_allocations(Instance& ucx);

}  // namespace mlc::adapter::ucx
