// What is at an address: from the cache where it may be believed, else from the driver. A lookup
// raises no event, because lookups are made under the locks that handlers take.
#pragma once

#include "cache/allocation.hpp"

namespace mlc::track {

// Right in every mode and for every address. Takes no lock when the cache has the answer.
cache::Allocation look_up(Address address);

// Adds the innermost region that holds `range`.
mlc_info_t with_region(const mlc_info_t& info, Range range);

// Whether `range`, whose first byte lies in `first`, is all one allocation or all host memory.
// Otherwise the status that mlc_query reports.
mlc_status_t check_extent(const cache::Allocation& first, Range range);

// How many lookups have gone to the driver since counting began. Until then none writes anything.
void count_driver_lookups();
std::uint64_t driver_lookups();

}  // namespace mlc::track
