// Cuts slabs into blocks, and knows who may use a free one. It never calls the driver.
//
// A free block lies in the lane of the stream that freed it, which may have it back at once. Any
// other stream must first have waited for the context's work up to the moment of that free.
// BlockTable that are no stream's lie in the common lane.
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
    SizeBins bins[2];  // by grade
};

class SlabHeap {
  public:
    // ---- Lanes. One may change streams whenever the lock is released.

    StreamFreeList* free_list_of(UniqueId stream) MLC_REQUIRES(pool_lock) {
        return free_lists_ != nullptr && free_lists_->stream == stream ? free_lists_
                                                                       : move_to_front(stream);
    }

    // Gives the stream the least recently used lane if there are many, and else null.
    StreamFreeList* reassign_free_list(UniqueId stream) MLC_REQUIRES(pool_lock);
    void add_free_list(StreamFreeList& free_list) MLC_REQUIRES(pool_lock);

    // For the caller to free, once there are no slabs.
    StreamFreeList* free_lists() const { return free_lists_; }

    // ---- BlockTable

    // The best fit among the blocks of all lanes that were freed by `horizon`, or are `own`.
    Block* best_fit(std::size_t size, SizeClass size_class, const StreamFreeList* own,
                    Epoch latest_epoch) MLC_REQUIRES(pool_lock);

    // Takes the start of a free block. It needs a spare Block.
    void take(Block& block, std::size_t size) MLC_REQUIRES(pool_lock);

    // A null lane is the common one.
    void put_back(Block& block, StreamFreeList* free_list) MLC_REQUIRES(pool_lock);

    // The same, put off until something else is wanted of the heap: the next request is often for
    // this very block, which then needs neither coalescing nor splitting.
    void put_back_lazily(Block& block, StreamFreeList& free_list) MLC_REQUIRES(pool_lock) {
        flush_deferred();
        deferred_ = &block;
        deferred_list_ = &free_list;
    }

    // From the lane's own blocks, or null.
    Block* take_own(StreamFreeList& free_list, std::size_t size) MLC_REQUIRES(pool_lock) {
        if (deferred_ != nullptr && deferred_->size == size && deferred_list_ == &free_list) {
            return std::exchange(deferred_, nullptr);
        }
        return split_own(free_list, size);
    }

    // Joins free neighbours of different lanes, into the common lane.
    void coalesce_across_streams() MLC_REQUIRES(pool_lock);

    // ---- Time

    Epoch current_epoch() MLC_REQUIRES(pool_lock) {
        flush_deferred();
        return current_epoch_;
    }

    // All work from before the frees up to this moment has finished.
    Epoch completed_epoch() const MLC_REQUIRES(pool_lock) { return completed_epoch_; }
    void mark_completed(Epoch epoch) MLC_REQUIRES(pool_lock) {
        completed_epoch_ = std::max(completed_epoch_, epoch);
    }

    // ---- Slabs

    // Returns its one free block. It needs a spare Block.
    Block& add_slab(Slab& slab, Pool& pool, StreamFreeList* free_list) MLC_REQUIRES(pool_lock);

    // Unlinks slabs that are free and settled until `bytes` have gone, and returns their list.
    Slab* remove_idle_slabs(std::size_t bytes) MLC_REQUIRES(pool_lock);

    // In slabs that are wholly free, settled or not.
    std::size_t idle_bytes() MLC_REQUIRES(pool_lock);

    const Block* block_around(Address address) const MLC_REQUIRES(pool_lock);
    void count(std::size_t& slabs, std::size_t& free_ranges) MLC_REQUIRES(pool_lock);

  private:
    StreamFreeList* move_to_front(UniqueId stream) MLC_REQUIRES(pool_lock);
    Block* split_own(StreamFreeList& free_list, std::size_t size) MLC_REQUIRES(pool_lock);

    void flush_deferred() MLC_REQUIRES(pool_lock) {
        if (deferred_ != nullptr) put_back(*std::exchange(deferred_, nullptr), deferred_list_);
    }

    // Coalesces it with the neighbours that the lane may have, and lists the result.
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
