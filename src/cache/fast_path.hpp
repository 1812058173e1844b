// What the layers above may do with the host map and the kind table, other than read them. The
// records and the territory keep both up to date by themselves.
#pragma once

#include "cache/host_map.hpp"
#include "cache/kind_table.hpp"

namespace mlc::cache {

// What lookups may conclude without the driver.
enum class Trust : std::uint8_t {
    kNothing,
    kTerritory,  // an address with neither territory nor a record is host memory
    kRecords,    // that, and a visible record is right
};

inline void set_trust(Trust trust) MLC_REQUIRES(state_lock) {
    kind_table.set_trusted(trust == Trust::kRecords);
    host_map.set_trusted(trust != Trust::kNothing);
}

// For readers too. False for an address beyond the maps.
inline bool trusts_record_at(Address address) { return kind_table.trusts(address); }

// For invariant checkers and tests. It reads every leaf in the range, and scans each 4 GiB of it.
inline bool fast_path_agrees_with_maps(Range range) MLC_REQUIRES(state_lock) {
    return host_map.agrees_with_maps(range) && kind_table.agrees_with_maps(range);
}

}  // namespace mlc::cache
