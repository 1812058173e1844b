// The usual lookups, in as few instructions as they allow. A glance may decline; the maps' own
// methods never do.
//
// It branches only where the outcome is predictable. Whether a root cell has a table, and whether a
// page is divided, vary from one buffer to the next, so there it reads the arena's zeros instead.
// Even a predicted jump costs two cycles, so the longest walk, down to a small allocation, is the
// one that is marked to run straight.
#pragma once

#include "cache/records.hpp"
#include "cache/regions.hpp"
#include "cache/territory.hpp"

namespace mlc::cache {

class Glance {
  public:
    // The address is mappable, and the arena is open.
    [[gnu::always_inline]] Glance(const Records& all, Address address) : address_(address) {
        entry_ = in_table(all.map().root_[address >> kRootShift].load());
    }

    // Whether these maps hold nothing in the root cell of a mappable address, as for the heap. A
    // root is never reused, so this needs no Reading.
    template <class... Maps>
    [[gnu::always_inline]] static bool is_far_from(Address address, const Maps&... maps) {
        return (maps.map().root_[address >> kRootShift].load().bits_ | ...) == 0;
    }

    bool valid() const { return reading_.valid(); }

    // Whether there is neither a record nor territory from the address to `last`.
    [[gnu::always_inline]] bool finds_nothing(const Territory& land, Address last) const {
        if (!entry_.empty()) return false;
        const Entry root = land.map().root_[address_ >> kRootShift].load();
        Entry entry = in_table(root);
        const Address apart = address_ ^ last;
        if ((entry.bits_ | root.label()) == 0) [[likely]]
            return apart >> kTableShift == 0;
        if (!entry.is_child()) return false;
        entry = child_of(entry, kTableShift);
        return or_below(entry, shift_below(kTableShift)).empty() && apart >> kPageShift == 0;
    }

    // Whether no region comes near the address.
    bool finds_none(const Regions& all) const {
        return in_table(all.map().root_[address_ >> kRootShift].load()).empty();
    }

    // The kind of the live record at the address, or 0.
    [[gnu::always_inline]] unsigned label() const {
        const Entry entry = page_entry();
        if (entry.is_partial()) [[unlikely]]
            return object(entry).range().contains(address_) ? entry.label() : 0;
        const auto* digests = arena::shadow_of<const Digests>(arena_, child_or_zeros(entry));
        const unsigned digest = digests->grains[index_below(kPageShift, address_)].load();
        const bool within = address_ % (1U << kGrainShift) < digest >> Digests::kLabelBits;
        return (entry.bits_ | (within ? digest : 0)) & Entry::kLabel;
    }

    // A live record, which may or may not hold the address; or null.
    [[gnu::always_inline]] const Record* candidate() const {
        const Entry entry = or_below(page_entry(), kPageShift);
        return entry.label() != 0 ? &object(entry) : nullptr;
    }

  private:
    Entry load(std::size_t offset, std::size_t index) const {
        return reinterpret_cast<const Shared<Entry>*>(arena_ + offset)[index].load();
    }
    const Record& object(Entry entry) const {
        return *reinterpret_cast<const Record*>(arena_ + entry.offset());
    }

    Entry in_table(Entry root) const {
        static_assert(arena::kZeros >= sizeof(Entry) << (kRootShift - kTableShift));
        return load(root.offset(), index_below(kRootShift, address_));
    }
    Entry child_of(Entry entry, unsigned shift) const {
        return load(std::size_t{entry.bits_} - Entry::kChild, index_below(shift, address_));
    }

    // The entry of the page, or of a larger cell that is not divided.
    [[gnu::always_inline]] Entry page_entry() const {
        if (!entry_.is_child()) [[unlikely]]
            return entry_;
        const Entry entry = child_of(entry_, kTableShift);
        if (!entry.is_child()) [[unlikely]]
            return entry;
        return child_of(entry, shift_below(kTableShift));
    }

    static std::uint32_t child_mask(Entry entry) {
        return 0 - (entry.bits_ & Entry::kChild) / Entry::kChild;
    }
    static std::uint32_t child_or_zeros(Entry entry) {
        return (entry.bits_ - Entry::kChild) & child_mask(entry);
    }
    Entry or_below(Entry entry, unsigned shift) const {
        const Entry below = load(child_or_zeros(entry), index_below(shift, address_));
        return Entry(below.bits_ | (entry.bits_ & ~child_mask(entry)));
    }

    Reading reading_;
    const std::byte* arena_ = arena::start.load();
    Address address_;
    Entry entry_;
};

}  // namespace mlc::cache
