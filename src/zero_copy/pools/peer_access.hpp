// cuMemPoolSetAccess opens a pool to another device. Slabs are a context's memory, so they need
// peer access between contexts instead. The program must not notice: its own calls to enable and
// disable that access get the results that they would have got.
#pragma once

#include "cuda/hooks/override.hpp"

namespace mlc::zero_copy::pools {

// Lets the primary context of each device that may access `pool` reach the memory of `owner`, from
// now on or as soon as that context exists.
cuda::Result open_to_peers(cuda::Handle pool, cuda::Device home, cuda::Context owner);

void on_primary_context_begun(cuda::Device device, cuda::Context context);

// The context has ended; or the device's primary context has.
void forget_peer_access_to(cuda::Context ended);
void forget_peer_access_from(cuda::Device device);

cuda::Result on_enable_peer_access(cuda::Next<cuda::Context, unsigned> next, cuda::Context owner,
                                   unsigned flags);
cuda::Result on_disable_peer_access(cuda::Next<cuda::Context> next, cuda::Context owner);

}  // namespace mlc::zero_copy::pools
