// The calls that allocate and free. Whatever slabs cannot serve goes on to the driver, which also
// finds the error in a bad call.
#pragma once

#include "zero_copy/pools/state.hpp"

namespace mlc::zero_copy::pools {

// Makes the same call of the driver, with another place for the result and another size.
using DriverAllocation = FunctionRef<Result(DevicePointer*, std::size_t)>;

// Without a chosen pool, from the current pool of the stream's device. No stream here is null.
Result allocate(DevicePointer* out, std::size_t size, std::optional<Handle> chosen, Stream stream,
                DriverAllocation in_driver);

// Nothing if the address is in no slab. Without a stream, the block's work has finished.
std::optional<Result> free_block(Address base, std::optional<Stream> stream);

// Makes a call again if it ran out of memory, and unused slabs could be given back.
Result retry_if_out_of_memory(FunctionRef<Result()> call);

}  // namespace mlc::zero_copy::pools
