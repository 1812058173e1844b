#include "pool/slab_heap.hpp"

namespace mlc::pool {
namespace {

constexpr std::size_t kMaxFreeLists = 64;

bool is_empty(const StreamFreeList& free_list) {
    return free_list.bins[kSmall].empty() && free_list.bins[kLarge].empty();
}

void remove_from_bins(const Block& block) {
    block.free_list->bins[block.slab->size_class].remove(block);
}

Epoch last_free_in(const Slab& slab) {
    Epoch last = 0;
    for (const Block* block = slab.first_block; block != nullptr; block = block->above) {
        last = std::max(last, block->free_epoch);
    }
    return last;
}

}  // namespace

StreamFreeList* SlabHeap::move_to_front(UniqueId stream) {
    for (StreamFreeList** link = &free_lists_; *link != nullptr; link = &(*link)->next) {
        StreamFreeList& free_list = **link;
        if (free_list.stream != stream) continue;
        *link = free_list.next;
        add_free_list(free_list);
        return &free_list;
    }
    return nullptr;
}

void SlabHeap::add_free_list(StreamFreeList& free_list) {
    free_list.next = std::exchange(free_lists_, &free_list);
}

StreamFreeList* SlabHeap::reassign_free_list(UniqueId stream) {
    std::size_t count = 0;
    StreamFreeList* last = nullptr;
    for (StreamFreeList* free_list = free_lists_; free_list != nullptr;
         free_list = free_list->next, ++count)
        last = free_list;
    if (count < kMaxFreeLists) return nullptr;
    flush_deferred();
    for (SizeBins& bins : last->bins) {
        while (Block* block = bins.best_fit(kGranule)) {
            bins.remove(*block);
            merge_and_insert(*block, shared_list_);
        }
    }
    last->stream = stream;
    last->waited_epoch = 0;
    return move_to_front(stream);
}

Block* SlabHeap::best_fit(std::size_t size, SizeClass size_class, const StreamFreeList* own,
                          Epoch latest_epoch) {
    flush_deferred();
    Block* best = own != nullptr ? own->bins[size_class].best_fit(size) : nullptr;
    if (best != nullptr) return best;
    const auto consider = [&](const StreamFreeList& free_list) {
        Block* block = free_list.bins[size_class].best_fit(size);
        if (block != nullptr && block->free_epoch <= latest_epoch &&
            (best == nullptr || block->size < best->size)) {
            best = block;
        }
    };
    consider(shared_list_);
    for (const StreamFreeList* free_list = free_lists_; free_list != nullptr;
         free_list = free_list->next)
        consider(*free_list);
    return best;
}

void SlabHeap::take(Block& block, std::size_t size) {
    MLC_ASSERT(block.free_list != nullptr && size <= block.size && size % kGranule == 0);
    SizeBins& bins = block.free_list->bins[block.slab->size_class];
    bins.remove(block);
    if (block.size > size) {
        Block& rest = block_table.take_spare();
        rest = block;
        rest.base += size;
        rest.size -= size;
        rest.below = &block;
        if (rest.above != nullptr) rest.above->below = &rest;
        block.above = &rest;
        block.size = size;
        bins.insert(rest);
    }
    block.free_list = nullptr;
    ++block.slab->used_blocks;
}

void SlabHeap::put_back(Block& block, StreamFreeList* free_list) {
    MLC_ASSERT(block.free_list == nullptr && !block.held_by_user && block.slab->used_blocks != 0);
    --block.slab->used_blocks;
    block.free_epoch = ++current_epoch_;
    merge_and_insert(block, free_list != nullptr ? *free_list : shared_list_);
}

void SlabHeap::merge_and_insert(Block& block, StreamFreeList& free_list) {
    const SizeClass size_class = block.slab->size_class;
    const auto take_if_mergeable = [&](const Block* other) MLC_REQUIRES(pool_lock) {
        if (other == nullptr || other->free_list == nullptr) return false;
        if (other->free_list != &free_list &&
            (other->free_list != &shared_list_ ||
             other->free_epoch > std::max(completed_epoch_, free_list.waited_epoch))) {
            return false;
        }
        other->free_list->bins[size_class].remove(*other);
        return true;
    };
    if (take_if_mergeable(block.above)) merge_with_above(block);
    Block& whole = take_if_mergeable(block.below) ? merge_with_above(*block.below) : block;
    whole.free_list = &free_list;
    free_list.bins[size_class].insert(whole);
}

Block& SlabHeap::merge_with_above(Block& block) {
    Block& above = *block.above;
    MLC_ASSERT(above.below == &block && above.base == block.base + block.size);
    block.size += above.size;
    block.free_epoch = std::max(block.free_epoch, above.free_epoch);
    block.above = above.above;
    if (block.above != nullptr) block.above->below = &block;
    block_table.put_spare(above);
    return block;
}

Block* SlabHeap::split_own(StreamFreeList& free_list, std::size_t size) {
    flush_deferred();
    Block* block = free_list.bins[size_class_of(size)].best_fit(size);
    if (block == nullptr || !block_table.has_spare()) return nullptr;
    take(*block, size);
    return block;
}

void SlabHeap::coalesce_across_streams() {
    flush_deferred();
    int filled = is_empty(shared_list_) ? 0 : 1;
    for (const StreamFreeList* free_list = free_lists_; free_list != nullptr;
         free_list = free_list->next)
        filled += !is_empty(*free_list);
    if (filled < 2) return;

    const auto both_free = [](const Block& block) {
        return block.free_list != nullptr && block.above != nullptr &&
               block.above->free_list != nullptr;
    };
    for (const Slab* slab = slabs_; slab != nullptr; slab = slab->next) {
        for (Block* block = slab->first_block; block != nullptr; block = block->above) {
            if (!both_free(*block)) continue;
            remove_from_bins(*block);
            while (both_free(*block)) {
                remove_from_bins(*block->above);
                merge_with_above(*block);
            }
            block->free_list = &shared_list_;
            shared_list_.bins[slab->size_class].insert(*block);
        }
    }
}

Block& SlabHeap::add_slab(Slab& slab, Pool& pool, StreamFreeList* free_list) {
    Block& block = block_table.take_spare();
    block = {.base = slab.range.begin, .size = slab.range.length(), .slab = &slab, .pool = &pool};
    slab.first_block = &block;
    slab.next = std::exchange(slabs_, &slab);
    merge_and_insert(block, free_list != nullptr ? *free_list : shared_list_);
    return block;
}

Slab* SlabHeap::remove_idle_slabs(std::size_t bytes) {
    // A deferred block still counts as used, so its slab stays.
    Slab* removed = nullptr;
    for (Slab** link = &slabs_; *link != nullptr && bytes != 0;) {
        Slab& slab = **link;
        if (slab.used_blocks != 0 || last_free_in(slab) > completed_epoch_) {
            link = &slab.next;
            continue;
        }
        for (Block* block = slab.first_block; block != nullptr; block = block->above) {
            remove_from_bins(*block);
            block_table.put_spare(*block);
        }
        bytes -= std::min(bytes, slab.range.length());
        *link = std::exchange(slab.next, removed);
        removed = &slab;
    }
    return removed;
}

std::size_t SlabHeap::idle_bytes() {
    flush_deferred();
    std::size_t bytes = 0;
    for (const Slab* slab = slabs_; slab != nullptr; slab = slab->next) {
        if (slab->used_blocks == 0) bytes += slab->range.length();
    }
    return bytes;
}

const Block* SlabHeap::block_around(Address address) const {
    for (const Slab* slab = slabs_; slab != nullptr; slab = slab->next) {
        if (!slab->range.contains(address)) continue;
        const Block* block = slab->first_block;
        while (address - block->base >= block->size) block = block->above;
        return block;
    }
    return nullptr;
}

void SlabHeap::count(std::size_t& slabs, std::size_t& free_ranges) {
    flush_deferred();
    for (const Slab* slab = slabs_; slab != nullptr; slab = slab->next, ++slabs) {
        for (const Block* block = slab->first_block; block != nullptr; block = block->above) {
            free_ranges += block->free_list != nullptr;
        }
    }
}

}  // namespace mlc::pool
