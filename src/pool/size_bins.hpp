// Free blocks by size, in sixteen bins to each power of two. Two levels of bitmaps find the next
// bin that is not empty in constant time.
#pragma once

#include <bit>

#include "base/assert.hpp"
#include "pool/block.hpp"

namespace mlc::pool {

class SizeBins {
  public:
    bool empty() const { return rows_ == 0; }

    void insert(Block& block) {
        MLC_ASSERT(block.size != 0 && block.size % kGranule == 0 && block.size <= kLargestBlock);
        const unsigned bin = bin_of(block.size);
        block.previous = nullptr;
        block.next = heads_[bin];
        heads_[bin] = &block;
        if (block.next != nullptr) {
            block.next->previous = &block;
        } else {
            columns_[bin / kColumns] |= 1U << bin % kColumns;
            rows_ |= std::uint64_t{1} << bin / kColumns;
        }
    }

    void remove(const Block& block) {
        if (block.next != nullptr) block.next->previous = block.previous;
        if (block.previous != nullptr) {
            block.previous->next = block.next;
            return;
        }
        const unsigned bin = bin_of(block.size);
        MLC_ASSERT(heads_[bin] == &block);
        heads_[bin] = block.next;
        if (block.next == nullptr && (columns_[bin / kColumns] ^= 1U << bin % kColumns) == 0) {
            rows_ ^= std::uint64_t{1} << bin / kColumns;
        }
    }

    // One of the smallest that are large enough, or null.
    Block* best_fit(std::size_t size) const {
        // Only in the size's own bin can a block be too small.
        constexpr int kMaxTries = 8;
        const unsigned bin = bin_of(size);
        int tries = 0;
        for (Block* block = heads_[bin]; block != nullptr && tries++ < kMaxTries;
             block = block->next) {
            if (block->size >= size) return block;
        }
        unsigned row = bin / kColumns;
        unsigned columns = columns_[row] & ~1U << bin % kColumns;
        if (columns == 0) {
            const std::uint64_t rows = rows_ & ~std::uint64_t{1} << row;
            if (rows == 0) return nullptr;
            row = std::countr_zero(rows);
            columns = columns_[row];
        }
        return heads_[row * kColumns + std::countr_zero(columns)];
    }

  private:
    static constexpr unsigned kColumns = 16;
    static constexpr unsigned kRows = std::bit_width(kLargestBlock / kGranule / kColumns) + 1;

    // The first two rows hold one size in each bin.
    static unsigned bin_of(std::size_t size) {
        const std::size_t granules = size / kGranule;
        const unsigned shift = std::bit_width(granules / kColumns | 1) - 1;
        return shift * kColumns + static_cast<unsigned>(granules >> shift);
    }

    std::uint64_t rows_ = 0;
    std::uint32_t columns_[kRows]{};
    Block* heads_[kRows * kColumns]{};
};

}  // namespace mlc::pool
