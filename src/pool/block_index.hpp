// Finds the block that a user holds by its address, whatever its pool. It is a hash table in shards
// with a lock each, so that pools do not meet here.
#pragma once

#include <array>

#include "base/hash.hpp"
#include "base/mutex.hpp"
#include "base/shared.hpp"
#include "pool/block.hpp"

namespace mlc::pool {

class BlockIndex {
  public:
    // An address can be here twice, if the first block's context was destroyed. A free takes the
    // older block first, so the newer is not reused while either user may still hold it.
    void insert(Block& block) {
        Shard& shard = shard_of(block.base);
        std::size_t outgrown = 0;
        {
            const Lock lock(shard.mutex);
            shard.append(block);
            if (++shard.count > shard.mask + 1) [[unlikely]]
                outgrown = shard.mask + 1;
        }
        if (outgrown != 0) grow(shard, outgrown);
    }

    // Null if no block starts there.
    Block* extract(Address base) {
        Shard& shard = shard_of(base);
        const Lock lock(shard.mutex);
        Block** link = shard.link_to(base);
        Block* block = *link;
        if (block == nullptr) return nullptr;
        *link = block->next;
        --shard.count;
        return block;
    }

    bool contains(Address base);

    // For the handlers of fork.
    void lock_all() MLC_UNANALYSED;
    void unlock_all() MLC_UNANALYSED;

  private:
    static constexpr unsigned kShardBits = 6;

    static std::uint64_t hash(Address base) { return base / kGranule * kGoldenRatio; }

    struct Bucket {
        Block* first = nullptr;
    };

    struct alignas(kCacheLine) Shard {
        Block** chain(Address base) {
            return &(buckets != nullptr ? buckets[hash(base) >> 32 & mask] : only_bucket).first;
        }
        Block** link_to(Address base) {
            Block** link = chain(base);
            while (*link != nullptr && (*link)->base != base) link = &(*link)->next;
            return link;
        }
        void append(Block& block) {
            Block** link = chain(block.base);
            while (*link != nullptr) link = &(*link)->next;
            block.next = nullptr;
            *link = &block;
        }

        Mutex mutex;
        Bucket only_bucket;  // until there are `buckets`, so that an insertion cannot fail
        Bucket* buckets = nullptr;
        std::size_t mask = 0;
        std::size_t count = 0;
    };

    Shard& shard_of(Address base) { return shards_[hash(base) >> (64 - kShardBits)]; }

    // Does nothing if there is no memory, or if the shard no longer has `before` buckets.
    static void grow(Shard& shard, std::size_t before);

    std::array<Shard, 1U << kShardBits> shards_{};
};

}  // namespace mlc::pool
