// Answers UCX's memtype lookups from memlocus, so that its send path takes no lock.
//
// We know where a buffer begins and ends; UCX decides its memory type. So a GPU buffer
// is of unknown type until UCX has asked the driver, set SYNC_MEMOPS, and reported the type. That
// type is kept by allocation id. Ids are never reused, so it needs no free event to expire, and is
// correct in every mode.
#pragma once

#include "adapter/ucx/instance.hpp"

namespace mlc::adapter::ucx {

// An empty table for one instance, since each numbers the devices in its own way. Null without
// memory.
Verdicts* make_verdicts();

Status look_up(const Instance& ucx, const void* address, std::size_t size, MemoryInfo& answer);

// False if the range does not start in GPU memory, so that the type is not ours to keep.
bool store_type(const Instance& ucx, const MemoryInfo& info);

// Of the buffer at `address`.
void forget_type(const Instance& ucx, const void* address);

// Writes no more than this layout has.
void write_answer(const Layout& layout, const MemoryInfo& found, MemoryInfo& answer);

}  // namespace mlc::adapter::ucx
