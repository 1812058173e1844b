// Answers UCX's memtype lookups from memlocus, so that its send path takes no lock.
//
// We know where a buffer begins and ends; what UCX makes of it is for UCX to say. So a GPU buffer
// is of unknown type until UCX has asked the driver, set SYNC_MEMOPS, and reported its verdict. The
// verdict is kept by allocation id. Ids are never reused, so it needs no free event to expire, and
// is right in every mode.
#pragma once

#include "adapter/ucx/abi.hpp"

namespace mlc::adapter::ucx {

Status look_up(const Layout& layout, const void* address, std::size_t size, MemoryInfo& answer);

void store_type(const MemoryInfo& info);

}  // namespace mlc::adapter::ucx
