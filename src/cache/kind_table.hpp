// The kinds of the visible records, laid out so that a lookup needs no search and no record.
//
// A directory has an entry for each chunk of 2 MiB, which leads to a leaf with a byte for each
// grain of 512 bytes. A grain belongs to the record that holds its first byte; its entry gives that
// record's kind and how much of the grain it covers. Chunks that one record covers share a constant
// leaf for each kind. The directory comes in pages of 4 GiB, which are never reused.
//
// Zero means "ask the maps", and a missing page or leaf is the arena's zeros. So the table may
// leave out whatever it has no memory for. Leaves are reused, so readers need a Reading.
#pragma once

#include <array>
#include <cstdint>

#include "cache/address_map.hpp"
#include "memlocus.h"

namespace mlc::cache {

class KindTable {
  public:
    // Whether a visible record at this address may be believed. One comparison stands for the mode,
    // a teardown in progress, an address beyond the maps and an arena that is not open.
    bool trusts(Address address) const { return address < limit_.load(); }

    // For readers. The kind of the trusted, visible record at the address; or MLC_KIND_UNKNOWN,
    // which says nothing.
    [[gnu::always_inline]] mlc_kind_t kind_at(Address address) const {
        if (!trusts(address)) [[unlikely]]
            return MLC_KIND_UNKNOWN;
        const Reading reading;
        const std::byte* base = arena::start.load();
        const auto& page = *reinterpret_cast<const Page*>(base + page_at(address));
        const arena::Offset leaf = page.leaves[chunk_index(address)].load();
        const unsigned entry =
            (*reinterpret_cast<const Leaf*>(base + leaf))[grain_index(address)].load();
        // True for no entry of zero, and for no step after the entry's last.
        const bool covered = (address % kGrain / kStep << kKindBits) < entry;
        if (!covered || !reading.valid()) [[unlikely]]
            return MLC_KIND_UNKNOWN;
        return static_cast<mlc_kind_t>(entry % (1U << kKindBits) + MLC_KIND_HOST);
    }

    void set_trusted(bool trusted) MLC_REQUIRES(state_lock);

    // Call when a record has become visible, and before it stops being so. Neither can fail.
    void add(Range range, mlc_kind_t kind) MLC_REQUIRES(state_lock);
    void remove(Range range) MLC_REQUIRES(state_lock);

    // Whether the table says what the records say, in every chunk that the range touches.
    bool agrees_with_maps(Range range) const MLC_REQUIRES(state_lock);

  private:
    static constexpr Address kPageSpan = Address{1} << kRootShift;
    static constexpr Address kChunk = Address{2} << 20;
    static constexpr Address kGrain = Address{1} << kGrainShift;
    // An entry's high six bits are the last step of the grain that the record covers in full, and
    // its low two are the kind less MLC_KIND_HOST. A record's last few bytes may thus be left out.
    static constexpr Address kStep = 8;
    static constexpr unsigned kKindBits = 2;

    using Leaf = std::array<Shared<std::uint8_t>, kChunk / kGrain>;
    struct Page {
        std::array<Shared<arena::Offset>, kPageSpan / kChunk> leaves;
        // How many records have entries in a chunk's own leaf. Zero for a constant leaf.
        std::array<std::uint16_t, kPageSpan / kChunk> users;
    };
    static_assert(sizeof(Page) <= arena::kZeros && sizeof(Leaf) <= arena::kZeros);

    static std::size_t chunk_index(Address address) { return address % kPageSpan / kChunk; }
    static std::size_t grain_index(Address address) { return address % kChunk / kGrain; }
    arena::Offset page_at(Address address) const { return pages_[address / kPageSpan].load(); }
    arena::Offset leaf_at(Address address) const;

    // What the entries of a record can express of its range.
    static Range expressible(Range range);
    static std::uint8_t entry_for(mlc_kind_t kind, std::size_t covered);

    // A piece is the part of an expressible range that lies in one chunk.
    bool add_piece(Range piece, mlc_kind_t kind) MLC_REQUIRES(state_lock);
    void remove_piece(Range piece) MLC_REQUIRES(state_lock);
    arena::Offset constant_leaf(mlc_kind_t kind) MLC_REQUIRES(state_lock);
    arena::Offset take_leaf() MLC_REQUIRES(state_lock);
    bool leaf_agrees(Range chunk) const MLC_REQUIRES(state_lock);

    std::array<Shared<arena::Offset>, kMappable.end / kPageSpan> pages_;
    Isolated<Address> limit_;

    std::array<arena::Offset, 1U << kKindBits> constant_leaves_ MLC_GUARDED_BY(state_lock) = {};
    std::size_t leaves_in_use_ MLC_GUARDED_BY(state_lock) = 0;
    // Memory has run out, so some records may have been left out.
    bool incomplete_ MLC_GUARDED_BY(state_lock) = false;
};

MLC_HIDDEN extern constinit KindTable kind_table;

}  // namespace mlc::cache
