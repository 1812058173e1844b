// Splits slabs into blocks, and keeps each free block in the list of the stream that freed it. It
// calls neither the driver nor malloc, and has no lock.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "base/function_ref.hpp"
#include "pool/size_bins.hpp"

namespace mlc::stream {
class TrackedStream;
}

namespace mlc::pool {

// Small blocks have slabs of their own, so that none keeps a large range from coalescing.
enum SizeClass : unsigned { kSmall, kLarge };
constexpr std::size_t kLargestSmall = std::size_t{1} << 20;
constexpr SizeClass size_class_of(std::size_t size) {
    return size <= kLargestSmall ? kSmall : kLarge;
}

struct Slab {
    Range range;
    SizeClass size_class = kSmall;
    std::size_t used_blocks = 0;  // blocks that are not free
    std::size_t longest_run = 0;  // no run of several free blocks is longer
    Block first_block;
    Slab* next = nullptr;
};

struct StreamFreeList {
    bool empty() const { return bins[kSmall].empty() && bins[kLarge].empty(); }

    UniqueId id = 0;                          // of the stream
    stream::TrackedStream* stream = nullptr;  // null in the shared list
    StreamFreeList* next = nullptr;
    Ticket last_ticket = 0;
    unsigned pins = 0;  // calls and blocks that will come back to it
    std::uint64_t last_visit = 0;

    // The last other stream that was ordered after this one, and how far.
    UniqueId follower = 0;
    Ticket followed = 0;

    SizeBins bins[2];  // by size class
};

class SlabHeap {
  public:
    using Usable = FunctionRef<bool(const Block&)>;

    // ---- Free lists, most recently used first. The shared list has the blocks that no work uses.

    StreamFreeList* free_list_of(UniqueId id) {
        return free_lists_ != nullptr && free_lists_->id == id ? free_lists_ : move_to_front(id);
    }
    StreamFreeList* free_lists() const { return free_lists_; }
    StreamFreeList& shared_list() { return shared_list_; }
    void add_free_list(StreamFreeList& list) { list.next = std::exchange(free_lists_, &list); }
    void unlink_free_list(const StreamFreeList& list);

    // Moves its blocks to the shared list.
    void share_blocks_of(StreamFreeList& list);

    // ---- Blocks

    bool has_spare() const { return spares_ != nullptr; }
    void add_spares(std::span<Block> blocks);

    // The first of some usable free neighbours that have `size` bytes together, or null. Where one
    // block is enough it is one of the smallest, and from `own` if possible.
    Block* find(std::size_t size, SizeClass size_class, const StreamFreeList* own, Usable usable);

    // Takes the start of a free block. It needs a spare.
    void take(Block& block, std::size_t size);

    // Joins a taken block and the taken block above it.
    void join_above(Block& block);

    // The block's ticket must be of that list's stream. Unless it is `kept_apart`, it takes in its
    // neighbours from the shared list.
    void put_back(Block& block, StreamFreeList& list, bool kept_apart = false);

    // Like put_back, but deferred until the heap is next used. The next request is often for this
    // same block, which then needs neither merging nor splitting.
    void put_back_lazily(Block& block, StreamFreeList& list) {
        flush_deferred();
        deferred_ = &block;
        deferred_list_ = &list;
    }

    void flush_deferred() {
        if (deferred_ != nullptr) put_back(*std::exchange(deferred_, nullptr), *deferred_list_);
    }

    // A block from this free list alone, or null.
    Block* take_own(StreamFreeList& list, std::size_t size) {
        if (deferred_ != nullptr && deferred_->size == size && deferred_list_ == &list) {
            return std::exchange(deferred_, nullptr);
        }
        return split_own(list, size);
    }

    // ---- Slabs

    // Returns its one free block.
    Block& add_slab(Slab& slab, SlabPool& pool, StreamFreeList& list);

    // Unlinks and returns slabs whose blocks are all free and usable, until they amount to `bytes`.
    Slab* remove_idle_slabs(std::size_t bytes, Usable usable);

    // The bytes in slabs that are wholly free, even if queued work may still use them.
    std::size_t idle_bytes() {
        flush_deferred();
        return idle_bytes_;
    }

    const Slab* slabs() const { return slabs_; }
    const Block* block_around(Address address) const;
    void count(std::size_t& slabs, std::size_t& free_ranges);

  private:
    StreamFreeList* move_to_front(UniqueId id);
    Block* split_own(StreamFreeList& list, std::size_t size);
    Block* find_run(std::size_t size, SizeClass size_class, Usable usable);
    void merge_and_insert(Block& block, StreamFreeList& list, bool kept_apart);
    Block& merge_with_above(Block& block);

    void put_spare(Block& block) { block.next = std::exchange(spares_, &block); }

    StreamFreeList* free_lists_ = nullptr;
    Block* deferred_ = nullptr;
    StreamFreeList* deferred_list_ = nullptr;
    Block* spares_ = nullptr;
    Slab* slabs_ = nullptr;
    std::size_t idle_bytes_ = 0;
    std::size_t longest_run_ = 0;  // of all slabs
    StreamFreeList shared_list_;
};

}  // namespace mlc::pool
