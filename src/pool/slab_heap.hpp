// Cuts slabs into blocks, and knows who may use a free one. It never calls the driver.
//
// A free block lies in the lane of the stream that freed it, which may have it back at once. Any
// other stream must first have waited for the context's work up to the moment of that free. Blocks
// that are no stream's lie in the common lane.
#pragma once

#include <algorithm>
#include <utility>

#include "cuda/abi.hpp"
#include "pool/size_bins.hpp"

namespace mlc::pool {

using cuda::UniqueId;

// Small blocks have slabs of their own, so that none keeps a large range from coalescing.
enum Grade : unsigned { kSmall, kLarge };
constexpr std::size_t kLargestSmall = std::size_t{1} << 20;
constexpr Grade grade_of(std::size_t size) { return size <= kLargestSmall ? kSmall : kLarge; }

struct Slab {
    Range range;
    Grade grade = kSmall;
    std::size_t taken = 0;    // blocks that are not free
    Block* lowest = nullptr;  // the same for as long as the slab lives
    Slab* next = nullptr;
};

struct Lane {
    UniqueId stream = 0;
    Moment waited = 0;  // the stream is ordered after every free up to here
    Lane* next = nullptr;
    FreeLists lists[2];  // by grade
};

class Heap {
  public:
    // ---- Lanes. One may change streams whenever the lock is released.

    Lane* lane_of(UniqueId stream) MLC_REQUIRES(pool_lock) {
        return lanes_ != nullptr && lanes_->stream == stream ? lanes_ : bring_forward(stream);
    }

    // Gives the stream the least recently used lane if there are many, and else null.
    Lane* reassign_lane(UniqueId stream) MLC_REQUIRES(pool_lock);
    void add_lane(Lane& lane) MLC_REQUIRES(pool_lock);

    // For the caller to free, once there are no slabs.
    Lane* lanes() const { return lanes_; }

    // ---- Blocks

    // The best fit among the blocks of all lanes that were freed by `horizon`, or are `own`.
    Block* fit(std::size_t size, Grade grade, const Lane* own, Moment horizon)
        MLC_REQUIRES(pool_lock);

    // Takes the start of a free block. It needs a spare Block.
    void take(Block& block, std::size_t size) MLC_REQUIRES(pool_lock);

    // A null lane is the common one.
    void give(Block& block, Lane* lane) MLC_REQUIRES(pool_lock);

    // The same, put off until something else is wanted of the heap: the next request is often for
    // this very block, which then needs neither coalescing nor splitting.
    void park(Block& block, Lane& lane) MLC_REQUIRES(pool_lock) {
        give_parked();
        parked_ = &block;
        parked_in_ = &lane;
    }

    // From the lane's own blocks, or null.
    Block* take_own(Lane& lane, std::size_t size) MLC_REQUIRES(pool_lock) {
        if (parked_ != nullptr && parked_->size == size && parked_in_ == &lane) {
            return std::exchange(parked_, nullptr);
        }
        return cut_own(lane, size);
    }

    // Joins free neighbours of different lanes, into the common lane.
    void coalesce_across_lanes() MLC_REQUIRES(pool_lock);

    // ---- Time

    Moment now() MLC_REQUIRES(pool_lock) {
        give_parked();
        return now_;
    }

    // All work from before the frees up to this moment has finished.
    Moment settled() const MLC_REQUIRES(pool_lock) { return settled_; }
    void settle(Moment moment) MLC_REQUIRES(pool_lock) { settled_ = std::max(settled_, moment); }

    // ---- Slabs

    // Returns its one free block. It needs a spare Block.
    Block& add_slab(Slab& slab, Pool& pool, Lane* lane) MLC_REQUIRES(pool_lock);

    // Unlinks slabs that are free and settled until `bytes` have gone, and returns their list.
    Slab* remove_idle_slabs(std::size_t bytes) MLC_REQUIRES(pool_lock);

    // In slabs that are wholly free, settled or not.
    std::size_t idle_bytes() MLC_REQUIRES(pool_lock);

    const Block* block_around(Address address) const MLC_REQUIRES(pool_lock);
    void count(std::size_t& slabs, std::size_t& free_ranges) MLC_REQUIRES(pool_lock);

  private:
    Lane* bring_forward(UniqueId stream) MLC_REQUIRES(pool_lock);
    Block* cut_own(Lane& lane, std::size_t size) MLC_REQUIRES(pool_lock);

    void give_parked() MLC_REQUIRES(pool_lock) {
        if (parked_ != nullptr) give(*std::exchange(parked_, nullptr), parked_in_);
    }

    // Coalesces it with the neighbours that the lane may have, and lists the result.
    void place(Block& block, Lane& lane) MLC_REQUIRES(pool_lock);

    static Block& absorb_above(Block& block) MLC_REQUIRES(pool_lock);

    Lane* lanes_ = nullptr;  // most recently used first
    Block* parked_ = nullptr;
    Lane* parked_in_ = nullptr;
    Slab* slabs_ = nullptr;
    Moment now_ = 0;
    Moment settled_ = 0;
    Lane common_;
};

}  // namespace mlc::pool
