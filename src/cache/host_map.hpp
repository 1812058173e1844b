// Which addresses are surely host memory: one bit for each granule of 8 KiB, which is set if any
// territory or any record, hidden or not, touches the granule. A set bit says "ask the maps".
//
// Each 4 GiB cell of the address space leads to a bitmap. Cells that are all clear or all set share
// two constant bitmaps, so a huge reservation costs memory at its ends only. A cell that gets a
// bitmap of its own keeps it for ever, so readers need no Reading.
//
// memlocus.h inlines a reader into other people's binaries, so the layout can never change. A
// release that wants another must leave this one in place with a limit of zero.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "cache/address_map.hpp"

namespace mlc::cache {

class HostMap {
  public:
    static constexpr unsigned kGranuleShift = 13;
    static constexpr std::size_t kGranule = std::size_t{1} << kGranuleShift;
    // The granules of one byte of a bitmap. Testing them together takes half the instructions.
    static constexpr std::size_t kBlock = 8 * kGranule;

    // For readers. True only if the territory is trusted, and all of [address, address + length) is
    // host memory. A length of 0 counts as 1. The first form looks at one whole block.
    [[gnu::always_inline]] bool is_host_block(Address address, std::size_t length) const {
        if (address >= limit_.load()) [[unlikely]]
            return false;
        // Writers store whole words, and each byte is seen old or new.
        static_assert(std::endian::native == std::endian::little);
        const auto* blocks = reinterpret_cast<const Shared<std::uint8_t>*>(&bitmap_at(address));
        return blocks[static_cast<std::uint32_t>(address) / kBlock].load() == 0 &&
               length <= kBlock - address % kBlock;
    }
    bool is_host(Address address, std::size_t length) const;

    void set_trusted(bool trusted) MLC_REQUIRES(state_lock);

    // Call before `range` enters the territory or the records. It cannot fail: without memory for a
    // bitmap, the whole cell is marked.
    void mark(Range range) MLC_REQUIRES(state_lock);
    // Call after `range` has left one of them. Clears the granules that neither touches any more.
    void refresh(Range range) MLC_REQUIRES(state_lock);

    // Whether the bits say what the maps say. It takes time in proportion to the range's records.
    bool agrees_with_maps(Range range) const MLC_REQUIRES(state_lock);

  private:
    static constexpr unsigned kWordBits = 64;
    static constexpr Address kWordSpan = kGranule * kWordBits;
    static constexpr Address kCellSpan = Address{1} << kRootShift;
    using Bitmap = std::array<Shared<std::uint64_t>, kCellSpan / kWordSpan>;

    static std::size_t word_index(Address address) { return address % kCellSpan / kWordSpan; }
    Bitmap& bitmap_at(Address address) const {
        return *static_cast<Bitmap*>(
            pointer_to(address_of(this) + cells_[address >> kRootShift].load()));
    }

    // The ranges are whole granules.
    bool all_are(Range range, bool marked) const;
    void fill(Range range, bool marked) MLC_REQUIRES(state_lock);
    void fill_in_cell(Range range, bool marked) MLC_REQUIRES(state_lock);
    const void* constant_bitmap(bool marked) const;

    Bitmap clear_;             // at distance zero, so that a zeroed cell is all clear
    Isolated<Address> limit_;  // readers believe nothing at or above it
    // The distance in bytes from this object to each cell's bitmap, modulo 2^64.
    std::array<Shared<Address>, (kMappable.end >> kRootShift)> cells_;

    // Memory has run out, so some bits may be set without need.
    bool overmarked_ MLC_GUARDED_BY(state_lock) = false;
};

MLC_HIDDEN extern constinit HostMap host_map;

}  // namespace mlc::cache
