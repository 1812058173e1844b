// Cuts blocks from slabs, and joins them again, in constant time. It never touches the slabs.
#pragma once

#include <array>
#include <cstdint>

#include "base/mutex.hpp"
#include "base/range.hpp"

namespace mlc::transfer {

class Arena {
  public:
    struct Block {
        Range range;
        Block* below = nullptr;  // its neighbours in the slab
        Block* above = nullptr;
        Block* previous = nullptr;  // in its bin, while it is free
        Block* next = nullptr;
        bool is_free = false;
    };

    // Null if nothing fits. The same calls give the same addresses.
    Block* take(std::size_t size) MLC_EXCLUDES(lock_);
    void give_back(Block& block) MLC_EXCLUDES(lock_);

    // Adds a slab, and takes its first bytes.
    Block* take_from_new(Range slab, std::size_t size) MLC_EXCLUDES(lock_);

    std::size_t total() const { return total_.load(std::memory_order_relaxed); }
    bool holds(Address address) const;

    Mutex growth;  // for whoever makes a slab

  private:
    struct Slab {
        Range range;
        const Slab* next;
    };

    Block* new_block() MLC_REQUIRES(lock_);
    Block* cut(Block& block, std::size_t size) MLC_REQUIRES(lock_);
    void join_with_above(Block& block) MLC_REQUIRES(lock_);
    void add_to_bin(Block& block) MLC_REQUIRES(lock_);
    void remove_from_bin(Block& block) MLC_REQUIRES(lock_);

    Mutex lock_;
    std::array<Block*, 64> bins_ MLC_GUARDED_BY(lock_){};  // by the width of the size in bits
    std::uint64_t filled_bins_ MLC_GUARDED_BY(lock_) = 0;
    Block* spare_ MLC_GUARDED_BY(lock_) = nullptr;
    std::atomic<const Slab*> slabs_{};
    std::atomic<std::size_t> total_{};
};

}  // namespace mlc::transfer
