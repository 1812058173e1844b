// The driver calls that move a VMM chunk between processes. None waits for the GPU.
#pragma once

#include "base/descriptor.hpp"
#include "base/range.hpp"
#include "share/error.hpp"

namespace mlc::share {

// Empty if the driver does not say.
Range reservation_around(Address address);

// Empty on failure.
Descriptor export_chunk(Address address, cuda::Device device);

// Maps all of the chunk, for reading and writing by `device`; or changes nothing.
Error map_chunk(int descriptor, Range place, cuda::Device device);

}  // namespace mlc::share
