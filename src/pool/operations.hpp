// The operations on pools, by handle. The API layer has checked the arguments.
#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "cuda/abi.hpp"
#include "memlocus.h"

namespace mlc::pool {

mlc_status_t create(const mlc_pool_attr_t& attr, std::uint64_t& handle);
mlc_status_t default_pool(mlc_kind_t kind, int device, std::uint64_t& handle);
mlc_status_t destroy(std::uint64_t handle);

// A block that is `alone` has a slab to itself, whatever the pool's flags.
mlc_status_t allocate(std::uint64_t handle, std::size_t size, bool alone, cuda::Stream stream,
                      Address& base);
mlc_status_t free(Address base, cuda::Stream stream);

mlc_status_t trim(std::uint64_t handle, std::size_t keep);

// Frees the idle slabs beyond `spare` bytes, unless the context is seen to be busy.
void shed(std::uint64_t handle, std::size_t spare);

mlc_status_t describe(std::uint64_t handle, mlc_pool_info_t& info);

}  // namespace mlc::pool
