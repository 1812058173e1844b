// Answers UCX's memtype lookups from memlocus, so that its send path takes no lock.
//
// We know where a buffer begins and ends; UCX decides its memory type. So a GPU buffer
// is of unknown type until UCX has asked the driver, set SYNC_MEMOPS, and reported the type. That
// type is kept by allocation id. Ids are never reused, so it needs no free event to expire, and is
// correct in every mode.
#pragma once

#include "adapter/ucx/abi.hpp"

namespace mlc::adapter::ucx {

Status look_up(const Layout& layout, const void* address, std::size_t size, MemoryInfo& answer);

void store_type(const MemoryInfo& info);

}  // namespace mlc::adapter::ucx
