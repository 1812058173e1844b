#include "pool/block_index.hpp"

#include <span>
#include <utility>

#include "base/malloc_ptr.hpp"

namespace mlc::pool {

bool BlockIndex::contains(Address base) {
    Shard& shard = shard_of(base);
    const Lock lock(shard.mutex);
    return *shard.link_to(base) != nullptr;
}

void BlockIndex::lock_all() {
    for (Shard& shard : shards_) shard.mutex.lock();
}

void BlockIndex::unlock_all() {
    for (Shard& shard : shards_) shard.mutex.unlock();
}

void BlockIndex::grow(Shard& shard, std::size_t before) {
    const std::size_t after = 4 * before;
    MallocPtr<Bucket> table(malloc_array<Bucket>(after));
    const Lock lock(shard.mutex);
    if (!table || shard.mask + 1 != before) return;
    Bucket* const old = std::exchange(shard.buckets, table.release());
    table.reset(old);
    shard.mask = after - 1;
    for (Bucket& bucket : std::span(old != nullptr ? old : &shard.only_bucket, before)) {
        while (bucket.first != nullptr) {
            shard.append(*std::exchange(bucket.first, bucket.first->next));
        }
    }
}

}  // namespace mlc::pool
