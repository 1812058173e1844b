// Forwards memlocus's events to UCX, in place of UCX's own CUDA hooks.
#pragma once

#include "adapter/ucx/loaded_ucx.hpp"

namespace mlc::adapter::ucx {

// Starts with frees, which are all that UCX's registration caches need. False if they would be
// incomplete.
[[nodiscard]] bool forward_frees(const Library& library);

// Adds allocations and the territory, for UCX's own memtype cache or anyone else who asks.
void forward_allocations();

// Makes UCX run without the caches that depend on free events, and ask the driver each time.
// Otherwise it would keep them on, although they get no events.
void refuse_events();

}  // namespace mlc::adapter::ucx
