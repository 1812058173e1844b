// The territory: the address space that the driver has mapped. Outside it there is no GPU memory.
//
// It is exact to the page. A coarser one would send every lookup of a host buffer that happens to
// lie beside one of the driver's small mappings to the driver.
#pragma once

#include "cache/address_map.hpp"

namespace mlc::cache {

class Territory {
  public:
    // For readers, within a Reading, and for the holder of the lock.
    const AddressMap& map() const { return map_; }
    bool contains(Address address) const { return !map_.at(address).empty(); }
    Address first_gap(Range range) const { return map_.first_gap(range); }

    // The first unbroken stretch of territory within `range`; empty if there is none.
    Range first_within(Range range) const {
        const auto found = map_.first_value(range);
        if (!found) return {};
        return {found->address, map_.first_gap({found->address, range.end})};
    }

    // False, with nothing changed, when memory runs out.
    [[nodiscard]] bool add(Range range) MLC_REQUIRES(state_lock);

    // Without the memory to split a cell, the range stays: too much territory only costs time.
    void remove(Range range) MLC_REQUIRES(state_lock);

  private:
    AddressMap map_;
};

extern constinit Territory territory;

}  // namespace mlc::cache
