#include "pool/block_table.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "base/malloc_ptr.hpp"

namespace mlc::pool {

constinit BlockTable block_table;

LockWithSpares::LockWithSpares() {
    pool_lock.lock();
    // Other threads may take the new spares before we have the lock again.
    for (bool grown = true; grown && !block_table.has_two_spares();) {
        const std::size_t before = block_table.count_;
        pool_lock.unlock();
        grown = block_table.grow_from(before);
        pool_lock.lock();
    }
}

bool BlockTable::grow_from(std::size_t before) {
    constexpr std::size_t kFirstCount = 256;
    const std::size_t after = std::max(2 * before, kFirstCount);
    MallocPtr<Block> created(malloc_array<Block>(after - before));
    MallocPtr<Bucket> table(malloc_array<Bucket>(after));
    if (!created || !table) return false;

    const Lock lock(pool_lock);
    if (count_ != before) return true;
    for (Block& block : std::span(created.release(), after - before)) put_spare(block);
    Bucket* const old = std::exchange(buckets_, table.release());
    table.reset(old);
    count_ = after;
    shift_ = 64 - std::countr_zero(after);
    for (Bucket& chain : std::span(old, before)) {
        while (chain.first != nullptr) {
            append_to_bucket(*std::exchange(chain.first, chain.first->next));
        }
    }
    return true;
}

}  // namespace mlc::pool
