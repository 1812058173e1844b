// A map from addresses to entries, exact to the byte, that is read without a lock.
//
// It is a radix tree. The root has a cell for each 4 GiB, a table below it one for each MiB, and
// every node below that decides one more hexadecimal digit, in one cache line. An entry at any
// level can speak for its whole cell, so a range costs memory at its two ends only: reserving a
// terabyte takes no more than reserving a gigabyte.
//
// Each change is a series of single stores, and each store leaves every address with its old value
// or its new one. Readers bracket their work with a Reading.
#pragma once

#include <array>
#include <optional>

#include "cache/entry.hpp"
#include "cache/reclaim.hpp"

namespace mlc::cache {

// Maps hold nothing outside this range.
constexpr Range kMappable{0, Address{1} << 48};

class AddressMap {
  public:
    static constexpr unsigned kRootShift = 32;
    static constexpr unsigned kTableShift = 20;
    static constexpr unsigned kNodeBits = 4;

    struct Cell {
        Entry entry;
        unsigned shift;  // the cell is 1 << shift bytes long, and aligned to that

        bool holds_both(Address one, Address other) const { return (one ^ other) >> shift == 0; }
    };

    // The smallest cell around a mappable address. A partial entry may not cover the address.
    [[gnu::always_inline]] Cell cell_of(Address address) const {
        Entry entry = root_[address >> kRootShift].load();
        if (!entry.is_child()) return {entry, kRootShift};
        entry = entry.children()[static_cast<std::uint32_t>(address) >> kTableShift].load();
        if (!entry.is_child()) return {entry, kTableShift};
#pragma GCC unroll 8
        for (unsigned shift = kTableShift; shift > 0;) {
            shift -= kNodeBits;
            entry = entry.children()[(address >> shift) % (1U << kNodeBits)].load();
            if (!entry.is_child()) return {entry, shift};
        }
        return {};  // led astray by a reused node: the Reading will fail
    }

    // The value at a mappable address.
    [[gnu::always_inline]] Entry at(Address address) const {
        const Entry entry = cell_of(address).entry;
        return entry.is_partial() && !entry.object().range().contains(address) ? Entry() : entry;
    }

    struct Found {
        Address address;
        Entry entry;
    };

    // The lowest address in `range` that has a value.
    std::optional<Found> first_value(Range range) const;

    // The lowest address in `range` that has none, or its end. For maps without objects.
    Address first_gap(Range range) const;

    // Gives all of `range` this value, which may be empty. An object's range must be `range`.
    // False, with nothing changed, when memory runs out.
    [[nodiscard]] bool assign(Range range, Entry value) MLC_REQUIRES(state_lock);

    // Puts `value` wherever `object` stands. It is empty, or the same object under another label,
    // or an object around this one. Needs no memory.
    void replace(const Extent& object, Entry value) MLC_REQUIRES(state_lock);

  private:
    std::array<Shared<Entry>, (kMappable.end >> kRootShift)> root_;
};

}  // namespace mlc::cache
