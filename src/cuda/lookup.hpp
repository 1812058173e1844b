// What is at an address: from the cache where it may be believed, else from the driver.
#pragma once

#include "cache/records.hpp"
#include "cache/territory.hpp"
#include "cuda/mode.hpp"

namespace mlc::cuda {

// Right in every mode and for every address. Takes no lock when the cache has the answer.
cache::Allocation look_up(Address address);

// Whether `range`, whose first byte lies in `first`, is all one allocation or all host memory.
// Otherwise the status that mlc_query reports.
mlc_status_t check_extent(const cache::Allocation& first, Range range);

// The two below are the usual cases of the two above, spelled out to be inlined. They may decline.

[[gnu::always_inline]] inline mlc_kind_t try_kind(Address address) {
    if (address >= trusted_limit.load()) [[unlikely]]
        return MLC_KIND_UNKNOWN;
    const cache::Reading reading;
    const cache::Entry entry = cache::records.map().at(address);
    auto kind = static_cast<mlc_kind_t>(entry.label());
    if (entry.empty() && !cache::territory.contains(address)) kind = MLC_KIND_HOST;
    return reading.valid() ? kind : MLC_KIND_UNKNOWN;
}

// `last` is the range's last byte, and not below `address`.
[[gnu::always_inline]] inline bool try_query(Address address, Address last,
                                             cache::Allocation& found) {
    if (last >= trusted_limit.load()) [[unlikely]]
        return false;
    const cache::Reading reading;
    const cache::AddressMap::Cell cell = cache::records.map().cell_of(address);
    if (cell.entry.label() != 0) {
        found = cell.entry.object<cache::Record>().allocation();
        return found.range.begin <= address && last < found.range.end && reading.valid();
    }
    const cache::AddressMap::Cell land = cache::territory.cell_of(address);
    found = {};
    return cell.entry.empty() && cell.holds_both(address, last) && land.entry.empty() &&
           land.holds_both(address, last) && reading.valid();
}

}  // namespace mlc::cuda
