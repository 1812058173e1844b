// The calls that end a context, and its slabs with it. Blocks that are out must outlive them.
#pragma once

#include "cuda/hooks/override.hpp"

namespace mlc::zero_copy::pools {

cuda::Result on_reset(cuda::Next<cuda::Device> next, cuda::Device device);
cuda::Result on_release_primary(cuda::Next<cuda::Device> next, cuda::Device device);
cuda::Result on_destroy_context(cuda::Next<cuda::Context> next, cuda::Context context);

}  // namespace mlc::zero_copy::pools
