// Block descriptors. They are kept apart from the memory, which the CPU may be unable to access.
#pragma once

#include <cstdint>

#include "base/assert.hpp"
#include "base/range.hpp"
#include "pool/lock.hpp"

namespace mlc::pool {

struct StreamFreeList;
struct Pool;
struct Slab;

// Each free starts a new epoch of its heap. Epoch zero is before all frees.
using Epoch = std::uint64_t;

struct Block {
    Address base = 0;
    std::size_t size = 0;
    Block* next = nullptr;      // in a size bin, a bucket of the map, or the spares
    Block* previous = nullptr;  // in a size bin
    Block* below = nullptr;     // its neighbours in the slab
    Block* above = nullptr;
    StreamFreeList* free_list = nullptr;  // set while it is free
    Epoch free_epoch = 0;
    Slab* slab = nullptr;  // null in a driver pool
    Pool* pool = nullptr;
    std::uint32_t references = 0;  // the user, and each graph that may use it
    bool held_by_user = false;
};

// Holds the spare Blocks, and maps addresses to the blocks that users hold. Both grow only in
// LockWithSpares, so that nothing under the lock needs malloc.
class BlockTable {
  public:
    bool has_spare() const MLC_REQUIRES(pool_lock) { return spares_ != nullptr; }

    // Enough for a new slab and for the first split of it.
    bool has_two_spares() const MLC_REQUIRES(pool_lock) {
        return has_spare() && spares_->next != nullptr;
    }

    Block& take_spare() MLC_REQUIRES(pool_lock) {
        MLC_ASSERT(has_spare());
        Block& block = *spares_;
        spares_ = block.next;
        return block;
    }
    void put_spare(Block& block) MLC_REQUIRES(pool_lock) {
        block.next = spares_;
        spares_ = &block;
    }

    // An address can be here twice, if the first block's context was destroyed. A free takes the
    // older block first, so the newer is not reused while either user may still hold it.
    void insert(Block& block) MLC_REQUIRES(pool_lock) {
        MLC_ASSERT(!block.held_by_user && block.free_list == nullptr);
        block.held_by_user = true;
        append_to_bucket(block);
    }

    Block* extract(Address base) MLC_REQUIRES(pool_lock) {
        if (buckets_ == nullptr) return nullptr;
        for (Block** link = &bucket(base); *link != nullptr; link = &(*link)->next) {
            Block* block = *link;
            if (block->base != base) continue;
            *link = block->next;
            block->held_by_user = false;
            return block;
        }
        return nullptr;
    }

  private:
    friend class LockWithSpares;

    struct Bucket {
        Block* first;
    };

    // Doubles the table, unless its size is no longer `before`. False if there is no memory.
    bool grow_from(std::size_t before) MLC_EXCLUDES(pool_lock);

    void append_to_bucket(Block& block) MLC_REQUIRES(pool_lock) {
        Block** link = &bucket(block.base);
        while (*link != nullptr) link = &(*link)->next;
        block.next = nullptr;
        *link = &block;
    }

    Block*& bucket(Address base) {
        constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
        return buckets_[base * kGoldenRatio >> shift_].first;
    }

    Block* spares_ = nullptr;
    Bucket* buckets_ = nullptr;
    unsigned shift_ = 0;
    std::size_t count_ = 0;  // of buckets, and of Blocks
};

extern constinit BlockTable block_table;

// Takes pool_lock at a time when the table has two spare Blocks. It allocates them first if needed.
class MLC_ANALYSED(scoped_lockable) LockWithSpares {
  public:
    LockWithSpares() MLC_ANALYSED(acquire_capability(pool_lock));
    ~LockWithSpares() MLC_ANALYSED(release_capability()) { pool_lock.unlock(); }
    LockWithSpares(const LockWithSpares&) = delete;
    LockWithSpares& operator=(const LockWithSpares&) = delete;

    // False if there was no memory for them. The lock is held in either case.
    bool has_spares() const MLC_REQUIRES(pool_lock) { return block_table.has_two_spares(); }
};

}  // namespace mlc::pool
