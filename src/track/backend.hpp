// All that this layer asks of the driver. src/cuda defines these functions, and the unit tests
// define them over a fake. None may be called with the state lock held.
#pragma once

#include <cstdint>

#include "cache/allocation.hpp"

namespace mlc::track {

// What a hook knows, and the driver does not say or says only at some cost.
struct Hint {
    mlc_origin_t origin = MLC_ORIGIN_UNKNOWN;
    bool at_base = false;    // the address is its allocation's first
    std::size_t length = 0;  // of a VMM mapping that begins at the address; 0 if unknown
    // Asks only what is safe during a free. The answer has no range, and calls managed memory
    // device memory.
    bool type_only = false;
};

namespace backend {

// Whether there is a driver. It notices one that has just been loaded.
bool is_present();

// Host memory where the driver has nothing, and MLC_KIND_UNKNOWN where it cannot answer.
// MLC_CAP_CACHEABLE is set if hooks on every entry would see the allocation end.
//
// It must not overlap the allocation's free; see in_flight.hpp.
cache::Allocation describe(Address address, Hint hint = {});

// The id of the allocation at an address, or 0 if there is none or the driver cannot answer. This
// may overlap a free.
std::uint64_t id_at(Address address);

mlc_status_t pin(Range range);
bool unpin(Address base);

}  // namespace backend
}  // namespace mlc::track
