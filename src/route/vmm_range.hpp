#pragma once

#include "base/range.hpp"

namespace mlc::route {

// Whether the range lies in one VMM reservation and is fully mapped, to chunks that have the same
// device and the same properties. Only then can one dma-buf cover several allocations. Needs a
// driver, and makes four calls to it for each chunk.
bool is_uniform_vmm_range(Range range);

}  // namespace mlc::route
