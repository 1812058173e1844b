// A map from addresses to entries, exact to the byte, that is read without a lock.
//
// It is a radix tree. The root has a cell for each 4 GiB, a table below it one for each MiB, and
// every node below that decides three or four more bits. An entry at any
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

// The cells of each level are 1 << shift bytes long.
constexpr unsigned kRootShift = 32;
constexpr unsigned kTableShift = 20;
constexpr unsigned kPageShift = 12;
constexpr unsigned kGrainShift = 9;  // CUDA aligns allocations to this

constexpr unsigned shift_below(unsigned shift) {
    return shift == kRootShift ? kTableShift : shift - (shift > kPageShift ? 4 : 3);
}

// Which of the children of a cell at `shift` holds the address.
constexpr std::size_t index_below(unsigned shift, Address address) {
    return (address % (Address{1} << shift)) >> shift_below(shift);
}

// Among small allocations, whether an address falls in a whole cell or in a partial one is a coin
// toss, and a mispredicted branch costs more than all the rest of a lookup. So a node that divides
// a page keeps a digest of each entry in its shadow, which answers without the object or a branch.
struct Digests {
    static constexpr unsigned kLabelBits = 3;

    // `label` holds for the first `length` bytes of the grain.
    static std::uint16_t of(unsigned label, std::size_t length) {
        return length << kLabelBits | label;
    }

    std::array<Shared<std::uint16_t>, 1U << (kPageShift - kGrainShift)> grains;
};

class AddressMap {
  public:
    // The value at a mappable address.
    Entry at(Address address) const {
        Entry entry = root_[address >> kRootShift].load();
        // A reader who is led astray by a reused node may find a child even at the last level.
#pragma GCC unroll 8
        for (unsigned shift = kRootShift; shift > 0; shift = shift_below(shift)) {
            if (!entry.is_child()) break;
            entry = entry.children()[index_below(shift, address)].load();
        }
        return entry.is_partial() && !entry.object().range().contains(address) ? Entry() : entry;
    }

    struct Found {
        Address address;
        Entry entry;
    };

    // The lowest address in `range` that has a value, other than the object `except`.
    std::optional<Found> first_value(Range range, const Extent* except = nullptr) const;

    // The lowest address in `range` that has none, or its end. For maps without objects.
    Address first_gap(Range range) const;

    // Gives all of `range` this value, which may be empty. An object's own range may be larger only
    // where other objects stand.
    // False, with nothing changed, when memory runs out.
    [[nodiscard]] bool assign(Range range, Entry value) MLC_REQUIRES(state_lock);

    // Puts `value` wherever `object` stands. It is empty, or the same object under another label,
    // or an object around this one. Needs no memory.
    void replace(const Extent& object, Entry value) MLC_REQUIRES(state_lock);

  private:
    friend class Glance;

    // No object stands here, so a reader in search of one can go straight on to the table.
    std::array<Shared<Entry>, (kMappable.end >> kRootShift)> root_;
};

}  // namespace mlc::cache
