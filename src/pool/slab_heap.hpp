// Splits slabs into blocks, and knows which streams may use a free one. It never calls the driver.
//
// A free block is in the free list of the stream that freed it, and that stream may reuse it at
// once. Any other stream must first wait for the context's work up to the epoch of that free.
// Free blocks that belong to no stream are in the shared list.
#pragma once

#include <algorithm>
#include <utility>

#include "cuda/abi.hpp"
#include "pool/size_bins.hpp"

namespace mlc::pool {

using cuda::UniqueId;

// Small blocks have slabs of their own, so that none keeps a large range from coalescing.
enum SizeClass : unsigned { kSmall, kLarge };
constexpr std::size_t kLargestSmall = std::size_t{1} << 20;
constexpr SizeClass size_class_of(std::size_t size) {
    return size <= kLargestSmall ? kSmall : kLarge;
}

struct Slab {
    Range range;
    SizeClass size_class = kSmall;
    std::size_t used_blocks = 0;   // blocks that are not free
    Block* first_block = nullptr;  // the same for as long as the slab lives
    Slab* next = nullptr;
};

struct StreamFreeList {
    UniqueId stream = 0;
    Epoch waited_epoch = 0;  // the stream is ordered after every free up to here
    StreamFreeList* next = nullptr;
    SizeBins bins[2];  // by size class
};

class SlabHeap {
  public:
    // ---- Free lists. One may pass to another stream whenever the lock is released.

    StreamFreeList* free_list_of(UniqueId stream) MLC_REQUIRES(pool_lock) {
        return free_lists_ != nullptr && free_lists_->stream == stream ? free_lists_
                                                                       : move_to_front(stream);
    }

    // At the limit on free lists, gives the stream the least recently used one. Otherwise null.
    StreamFreeList* reassign_free_list(UniqueId stream) MLC_REQUIRES(pool_lock);
    void add_free_list(StreamFreeList& free_list) MLC_REQUIRES(pool_lock);

    // For the caller to free, once there are no slabs.
    StreamFreeList* free_lists() const { return free_lists_; }

    // ---- Blocks

    // Searches `own` first, and then all blocks that were freed no later than `latest_epoch`.
    Block* best_fit(std::size_t size, SizeClass size_class, const StreamFreeList* own,
                    Epoch latest_epoch) MLC_REQUIRES(pool_lock);

    // Takes the start of a free block. It needs a spare Block.
    void take(Block& block, std::size_t size) MLC_REQUIRES(pool_lock);

    // A null `free_list` means the shared list.
    void put_back(Block& block, StreamFreeList* free_list) MLC_REQUIRES(pool_lock);

    // Like put_back, but deferred until the heap is next used. The next request is often for this
    // same block, which then needs neither merging nor splitting.
    void put_back_lazily(Block& block, StreamFreeList& free_list) MLC_REQUIRES(pool_lock) {
        flush_deferred();
        deferred_ = &block;
        deferred_list_ = &free_list;
    }

    // A block from this free list alone, or null.
    Block* take_own(StreamFreeList& free_list, std::size_t size) MLC_REQUIRES(pool_lock) {
        if (deferred_ != nullptr && deferred_->size == size && deferred_list_ == &free_list) {
            return std::exchange(deferred_, nullptr);
        }
        return split_own(free_list, size);
    }

    // Merges free neighbours from different free lists, and puts them in the shared list.
    void coalesce_across_streams() MLC_REQUIRES(pool_lock);

    // ---- Epochs

    Epoch current_epoch() MLC_REQUIRES(pool_lock) {
        flush_deferred();
        return current_epoch_;
    }

    // All work that was queued before the frees up to this epoch has finished.
    Epoch completed_epoch() const MLC_REQUIRES(pool_lock) { return completed_epoch_; }
    void mark_completed(Epoch epoch) MLC_REQUIRES(pool_lock) {
        MLC_ASSERT(epoch <= current_epoch_);
        completed_epoch_ = std::max(completed_epoch_, epoch);
    }

    // ---- Slabs

    // Returns its one free block. It needs a spare Block.
    Block& add_slab(Slab& slab, Pool& pool, StreamFreeList* free_list) MLC_REQUIRES(pool_lock);

    // Unlinks and returns slabs that are wholly free and that no queued work can still use. Stops
    // once they amount to `bytes`.
    Slab* remove_idle_slabs(std::size_t bytes) MLC_REQUIRES(pool_lock);

    // The bytes in slabs that are wholly free, even if queued work may still use them.
    std::size_t idle_bytes() MLC_REQUIRES(pool_lock);

    const Block* block_around(Address address) const MLC_REQUIRES(pool_lock);
    void count(std::size_t& slabs, std::size_t& free_ranges) MLC_REQUIRES(pool_lock);

  private:
    StreamFreeList* move_to_front(UniqueId stream) MLC_REQUIRES(pool_lock);
    Block* split_own(StreamFreeList& free_list, std::size_t size) MLC_REQUIRES(pool_lock);

    void flush_deferred() MLC_REQUIRES(pool_lock) {
        if (deferred_ != nullptr) put_back(*std::exchange(deferred_, nullptr), deferred_list_);
    }

    // Merges the block with the free neighbours that this list may own, and inserts the result.
    void merge_and_insert(Block& block, StreamFreeList& free_list) MLC_REQUIRES(pool_lock);

    static Block& merge_with_above(Block& block) MLC_REQUIRES(pool_lock);

    StreamFreeList* free_lists_ = nullptr;  // most recently used first
    Block* deferred_ = nullptr;
    StreamFreeList* deferred_list_ = nullptr;
    Slab* slabs_ = nullptr;
    Epoch current_epoch_ = 0;
    Epoch completed_epoch_ = 0;
    StreamFreeList shared_list_;
};

}  // namespace mlc::pool
