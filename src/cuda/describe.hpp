// Asks the driver what is at an address. This is the truth that the cache copies.
#pragma once

#include "cache/allocation.hpp"

namespace mlc::cuda {

// What a hook knows and the driver does not say, or says only at some cost.
struct Hint {
    mlc_origin_t origin = MLC_ORIGIN_UNKNOWN;
    bool at_base = false;  // the address is its allocation's first
};

// Host memory where the driver has nothing; MLC_KIND_UNKNOWN where it cannot answer. The id is the
// driver's own, so an allocation has the same one whether or not it has a record. Needs no context.
//
// MLC_CAP_CACHEABLE is set if hooks on every entry would see the allocation end.
cache::Allocation describe(Address address, Hint hint = {});

// Only the id, or 0 if there is none to be had. Unlike a description, this may overlap the
// allocation's free (turns.hpp).
std::uint64_t id_at(Address address);

// The child of a process that has used CUDA may not call it, and is told MLC_KIND_UNKNOWN instead.
// Any later sign of life from the driver lifts that ban.
void note_driver_in_use();
void forswear_driver_if_used();

}  // namespace mlc::cuda
