#include "pool/slab_heap.hpp"

namespace mlc::pool {
namespace {

bool is_free(const Block* block) { return block != nullptr && block->free_list != nullptr; }

void remove_from_bins(const Block& block) {
    block.free_list->bins[block.slab->size_class].remove(block);
}

// Failing to find one, it has measured the slab's longest run.
Block* find_run_in(Slab& slab, std::size_t size, SlabHeap::Usable usable) {
    std::size_t longest = 0;
    std::size_t free_bytes = 0;
    Block* first = nullptr;
    for (Block* block = &slab.first_block; block != nullptr; block = block->above) {
        free_bytes = is_free(block) ? free_bytes + block->size : 0;
        if (free_bytes > block->size) longest = std::max(longest, free_bytes);
        if (!is_free(block) || !usable(*block)) {
            first = nullptr;
            continue;
        }
        if (first == nullptr) first = block;
        if (block->base + block->size - first->base >= size) return first;
    }
    slab.longest_run = longest;
    return nullptr;
}

bool is_all_usable(const Slab& slab, SlabHeap::Usable usable) {
    for (const Block* block = &slab.first_block; block != nullptr; block = block->above) {
        if (!usable(*block)) return false;
    }
    return true;
}

}  // namespace

StreamFreeList* SlabHeap::move_to_front(UniqueId id) {
    for (StreamFreeList** link = &free_lists_; *link != nullptr; link = &(*link)->next) {
        StreamFreeList& list = **link;
        if (list.id != id) continue;
        *link = list.next;
        add_free_list(list);
        return &list;
    }
    return nullptr;
}

void SlabHeap::unlink_free_list(const StreamFreeList& list) {
    StreamFreeList** link = &free_lists_;
    while (*link != &list) link = &(*link)->next;
    *link = list.next;
}

void SlabHeap::share_blocks_of(StreamFreeList& list) {
    flush_deferred();
    for (SizeBins& bins : list.bins) {
        while (Block* block = bins.best_fit(kGranule)) {
            bins.remove(*block);
            block->ticket = 0;
            merge_and_insert(*block, shared_list_, false);
        }
    }
}

void SlabHeap::add_spares(std::span<Block> blocks) {
    for (Block& block : blocks) put_spare(block);
}

Block* SlabHeap::find(std::size_t size, SizeClass size_class, const StreamFreeList* own,
                      Usable usable) {
    flush_deferred();
    Block* best = own != nullptr ? own->bins[size_class].best_fit(size) : nullptr;
    if (best != nullptr) return best;
    const auto consider = [&](const StreamFreeList& list) {
        Block* block = list.bins[size_class].best_fit(size);
        if (block != nullptr && (best == nullptr || block->size < best->size) && usable(*block)) {
            best = block;
        }
    };
    consider(shared_list_);
    for (const StreamFreeList* list = free_lists_; list != nullptr; list = list->next) {
        consider(*list);
    }
    return best != nullptr ? best : find_run(size, size_class, usable);
}

// Free neighbours stay apart if they are in different lists. The bounds keep a pool that is only
// filling from searching for such runs again and again.
Block* SlabHeap::find_run(std::size_t size, SizeClass size_class, Usable usable) {
    if (longest_run_ < size) return nullptr;
    std::size_t longest = 0;
    for (Slab* slab = slabs_; slab != nullptr; slab = slab->next) {
        if (slab->size_class == size_class && slab->longest_run >= size) {
            if (Block* first = find_run_in(*slab, size, usable)) return first;
        }
        longest = std::max(longest, slab->longest_run);
    }
    longest_run_ = longest;
    return nullptr;
}

void SlabHeap::take(Block& block, std::size_t size) {
    MLC_ASSERT(is_free(&block) && size <= block.size && size % kGranule == 0);
    SizeBins& bins = block.free_list->bins[block.slab->size_class];
    bins.remove(block);
    if (block.size > size) {
        MLC_ASSERT(has_spare());
        Block& rest = *std::exchange(spares_, spares_->next);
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
    if (block.slab->used_blocks++ == 0) idle_bytes_ -= block.slab->range.length();
}

void SlabHeap::join_above(Block& block) {
    MLC_ASSERT(!is_free(&block) && !is_free(block.above));
    --block.slab->used_blocks;
    merge_with_above(block);
}

void SlabHeap::put_back(Block& block, StreamFreeList& list, bool kept_apart) {
    MLC_ASSERT(!is_free(&block) && block.slab->used_blocks != 0);
    MLC_ASSERT(block.ticket <= list.last_ticket);
    if (--block.slab->used_blocks == 0) idle_bytes_ += block.slab->range.length();
    merge_and_insert(block, list, kept_apart);
}

void SlabHeap::merge_and_insert(Block& block, StreamFreeList& list, bool kept_apart) {
    Slab& slab = *block.slab;
    const auto take_if_mergeable = [&](const Block* other) {
        if (!is_free(other)) return false;
        if (other->free_list != &list && (kept_apart || other->free_list != &shared_list_)) {
            return false;
        }
        remove_from_bins(*other);
        return true;
    };
    while (take_if_mergeable(block.above)) merge_with_above(block);
    Block* whole = &block;
    while (take_if_mergeable(whole->below)) whole = &merge_with_above(*whole->below);
    whole->free_list = &list;
    list.bins[slab.size_class].insert(*whole);
    if (is_free(whole->above) || is_free(whole->below)) {
        slab.longest_run = slab.range.length();
        longest_run_ = std::max(longest_run_, slab.longest_run);
    }
}

Block& SlabHeap::merge_with_above(Block& block) {
    Block& above = *block.above;
    MLC_ASSERT(above.below == &block && above.base == block.base + block.size);
    block.size += above.size;
    block.ticket = std::max(block.ticket, above.ticket);
    block.above = above.above;
    if (block.above != nullptr) block.above->below = &block;
    put_spare(above);
    return block;
}

Block* SlabHeap::split_own(StreamFreeList& list, std::size_t size) {
    flush_deferred();
    Block* block = list.bins[size_class_of(size)].best_fit(size);
    if (block == nullptr || !has_spare()) return nullptr;
    take(*block, size);
    return block;
}

Block& SlabHeap::add_slab(Slab& slab, SlabPool& pool, StreamFreeList& list) {
    slab.first_block = {
        .base = slab.range.begin, .size = slab.range.length(), .slab = &slab, .pool = &pool};
    slab.next = std::exchange(slabs_, &slab);
    idle_bytes_ += slab.range.length();
    merge_and_insert(slab.first_block, list, false);
    return slab.first_block;
}

Slab* SlabHeap::remove_idle_slabs(std::size_t bytes, Usable usable) {
    Slab* removed = nullptr;
    for (Slab** link = &slabs_; idle_bytes() != 0 && *link != nullptr && bytes != 0;) {
        Slab& slab = **link;
        if (slab.used_blocks != 0 || !is_all_usable(slab, usable)) {
            link = &slab.next;
            continue;
        }
        for (Block* block = &slab.first_block; block != nullptr; block = block->above) {
            remove_from_bins(*block);
            if (block != &slab.first_block) put_spare(*block);
        }
        idle_bytes_ -= slab.range.length();
        bytes -= std::min(bytes, slab.range.length());
        *link = std::exchange(slab.next, removed);
        removed = &slab;
    }
    return removed;
}

const Block* SlabHeap::block_around(Address address) const {
    for (const Slab* slab = slabs_; slab != nullptr; slab = slab->next) {
        if (!slab->range.contains(address)) continue;
        const Block* block = &slab->first_block;
        while (address - block->base >= block->size) block = block->above;
        return block;
    }
    return nullptr;
}

void SlabHeap::count(std::size_t& slabs, std::size_t& free_ranges) {
    flush_deferred();
    for (const Slab* slab = slabs_; slab != nullptr; slab = slab->next, ++slabs) {
        for (const Block* block = &slab->first_block; block != nullptr; block = block->above) {
            free_ranges += is_free(block) ? 1 : 0;
        }
    }
}

}  // namespace mlc::pool
