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
    return (address >> shift_below(shift)) % (Address{1} << (shift - shift_below(shift)));
}

// Cuts `range` at every multiple of `span`, a power of two, and visits the pieces in order.
template <class Visitor>
void for_each_piece(Range range, Address span, const Visitor& visit) MLC_UNANALYSED {
    while (!range.empty()) {
        const Address end = std::min(range.end, align_down(range.begin, span) + span);
        visit(Range{range.begin, end});
        range.begin = end;
    }
}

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

    // Quicker than `at`, for maps of objects, but the caller must check the object's range. Where
    // objects share a grain, the result is a child, which has no label. The arena is open.
    [[gnu::always_inline]] Entry near(Address address) const {
        const std::byte* base = arena::start.load();
        const auto slot = [&](arena::Offset node, unsigned shift) {
            return static_cast<arena::Offset>(node + index_below(shift, address) * sizeof(Entry));
        };
        const auto load = [&](arena::Offset offset) {
            return reinterpret_cast<const Shared<Entry>*>(base + offset)->load();
        };
        // An empty root cell leads to the arena's zeros.
        static_assert(arena::kZeros >= sizeof(Entry) << (kRootShift - kTableShift));
        Entry entry = load(slot(root_[address >> kRootShift].load().offset(), kRootShift));
        if (!entry.is_child()) [[unlikely]]
            return entry;
        entry = load(slot(entry.child(), kTableShift));
        if (!entry.is_child()) [[unlikely]]
            return entry;
        const arena::Offset page = slot(entry.child(), shift_below(kTableShift));
        entry = load(page);
        // Among small allocations, whether a page is divided cannot be predicted, and a wrong guess
        // costs more than the whole lookup. So an undivided page is loaded twice, without a branch.
        const arena::Offset grain = slot(entry.child(), kPageShift);
        const arena::Offset divided = 0 - static_cast<arena::Offset>(entry.is_child());
        return load(page ^ ((page ^ grain) & divided));
    }

    // True only if nothing has a value in the 4 GiB around the address. Needs no Reading.
    bool is_empty_around(Address address) const {
        return root_[address % kMappable.end >> kRootShift].load().empty();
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

    // Puts `value` wherever `object` stands. It is empty, or an object around this one. Needs no
    // memory.
    void replace(const Extent& object, Entry value) MLC_REQUIRES(state_lock);

  private:
    // No object stands here, so a reader in search of one can go straight on to the table.
    std::array<Shared<Entry>, (kMappable.end >> kRootShift)> root_;
};

}  // namespace mlc::cache
