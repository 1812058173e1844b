// Asks the driver what is at an address. The cache only keeps copies of these answers.
#pragma once

#include "cache/allocation.hpp"
#include "track/backend.hpp"

namespace mlc::cuda {

using track::Hint;

// Host memory where the driver has nothing; MLC_KIND_UNKNOWN where it cannot answer. The id is the
// driver's own, so an allocation has the same one whether or not it has a record. Needs no context.
//
// MLC_CAP_CACHEABLE is set if hooks on every entry would see the allocation end.
cache::Allocation describe(Address address, Hint hint = {});

// Only the id; 0 if there is no allocation, or the driver fails twice. Unlike describe, this is
// safe while another thread frees the allocation.
std::uint64_t id_at(Address address);

// The child of a process that has used CUDA may not call it, and is told MLC_KIND_UNKNOWN instead.
// Queries are allowed again once the driver is seen to work in the child.
void note_driver_in_use();
void forbid_queries_if_driver_used();

// The driver answers a forked child as if CUDA had never been started. After this call, that answer
// no longer means host memory.
void note_driver_was_started();

// Whether this is such a child.
bool has_parent_used_driver();

// From now on no description has MLC_CAP_CACHEABLE.
void note_frees_bypass_hooks();

}  // namespace mlc::cuda
