#include "pool/slab_heap.hpp"

namespace mlc::pool {
namespace {

constexpr std::size_t kMostLanes = 64;

bool is_empty(const Lane& lane) { return lane.lists[kSmall].empty() && lane.lists[kLarge].empty(); }

void unlist(const Block& block) { block.lane->lists[block.slab->grade].remove(block); }

Moment last_free_in(const Slab& slab) {
    Moment last = 0;
    for (const Block* block = slab.lowest; block != nullptr; block = block->above) {
        last = std::max(last, block->freed);
    }
    return last;
}

}  // namespace

Lane* Heap::bring_forward(UniqueId stream) {
    for (Lane** link = &lanes_; *link != nullptr; link = &(*link)->next) {
        Lane& lane = **link;
        if (lane.stream != stream) continue;
        *link = lane.next;
        add_lane(lane);
        return &lane;
    }
    return nullptr;
}

void Heap::add_lane(Lane& lane) { lane.next = std::exchange(lanes_, &lane); }

Lane* Heap::reassign_lane(UniqueId stream) {
    std::size_t count = 0;
    Lane* last = nullptr;
    for (Lane* lane = lanes_; lane != nullptr; lane = lane->next, ++count) last = lane;
    if (count < kMostLanes) return nullptr;
    give_parked();
    for (FreeLists& lists : last->lists) {
        while (Block* block = lists.fit(kGranule)) {
            lists.remove(*block);
            place(*block, common_);
        }
    }
    last->stream = stream;
    last->waited = 0;
    return bring_forward(stream);
}

Block* Heap::fit(std::size_t size, Grade grade, const Lane* own, Moment horizon) {
    give_parked();
    Block* best = own != nullptr ? own->lists[grade].fit(size) : nullptr;
    if (best != nullptr) return best;
    const auto consider = [&](const Lane& lane) {
        Block* block = lane.lists[grade].fit(size);
        if (block != nullptr && block->freed <= horizon &&
            (best == nullptr || block->size < best->size)) {
            best = block;
        }
    };
    consider(common_);
    for (const Lane* lane = lanes_; lane != nullptr; lane = lane->next) consider(*lane);
    return best;
}

void Heap::take(Block& block, std::size_t size) {
    FreeLists& lists = block.lane->lists[block.slab->grade];
    lists.remove(block);
    if (block.size > size) {
        Block& rest = blocks.take_spare();
        rest = block;
        rest.base += size;
        rest.size -= size;
        rest.below = &block;
        if (rest.above != nullptr) rest.above->below = &rest;
        block.above = &rest;
        block.size = size;
        lists.insert(rest);
    }
    block.lane = nullptr;
    ++block.slab->taken;
}

void Heap::give(Block& block, Lane* lane) {
    --block.slab->taken;
    block.freed = ++now_;
    place(block, lane != nullptr ? *lane : common_);
}

void Heap::place(Block& block, Lane& lane) {
    const Grade grade = block.slab->grade;
    const auto claim = [&](const Block* other) MLC_REQUIRES(pool_lock) {
        if (other == nullptr || other->lane == nullptr) return false;
        if (other->lane != &lane &&
            (other->lane != &common_ || other->freed > std::max(settled_, lane.waited))) {
            return false;
        }
        other->lane->lists[grade].remove(*other);
        return true;
    };
    if (claim(block.above)) absorb_above(block);
    Block& whole = claim(block.below) ? absorb_above(*block.below) : block;
    whole.lane = &lane;
    lane.lists[grade].insert(whole);
}

Block& Heap::absorb_above(Block& block) {
    Block& above = *block.above;
    block.size += above.size;
    block.freed = std::max(block.freed, above.freed);
    block.above = above.above;
    if (block.above != nullptr) block.above->below = &block;
    blocks.put_spare(above);
    return block;
}

Block* Heap::cut_own(Lane& lane, std::size_t size) {
    give_parked();
    Block* block = lane.lists[grade_of(size)].fit(size);
    if (block == nullptr || !blocks.has_spare()) return nullptr;
    take(*block, size);
    return block;
}

void Heap::coalesce_across_lanes() {
    give_parked();
    int stocked = is_empty(common_) ? 0 : 1;
    for (const Lane* lane = lanes_; lane != nullptr; lane = lane->next) stocked += !is_empty(*lane);
    if (stocked < 2) return;

    const auto both_free = [](const Block& block) {
        return block.lane != nullptr && block.above != nullptr && block.above->lane != nullptr;
    };
    for (const Slab* slab = slabs_; slab != nullptr; slab = slab->next) {
        for (Block* block = slab->lowest; block != nullptr; block = block->above) {
            if (!both_free(*block)) continue;
            unlist(*block);
            while (both_free(*block)) {
                unlist(*block->above);
                absorb_above(*block);
            }
            block->lane = &common_;
            common_.lists[slab->grade].insert(*block);
        }
    }
}

Block& Heap::add_slab(Slab& slab, Pool& pool, Lane* lane) {
    Block& block = blocks.take_spare();
    block = {.base = slab.range.begin, .size = slab.range.length(), .slab = &slab, .pool = &pool};
    slab.lowest = &block;
    slab.next = std::exchange(slabs_, &slab);
    place(block, lane != nullptr ? *lane : common_);
    return block;
}

Slab* Heap::remove_idle_slabs(std::size_t bytes) {
    Slab* removed = nullptr;
    for (Slab** link = &slabs_; *link != nullptr && bytes != 0;) {
        Slab& slab = **link;
        if (slab.taken != 0 || last_free_in(slab) > settled_) {
            link = &slab.next;
            continue;
        }
        for (Block* block = slab.lowest; block != nullptr; block = block->above) {
            unlist(*block);
            blocks.put_spare(*block);
        }
        bytes -= std::min(bytes, slab.range.length());
        *link = std::exchange(slab.next, removed);
        removed = &slab;
    }
    return removed;
}

std::size_t Heap::idle_bytes() {
    give_parked();
    std::size_t bytes = 0;
    for (const Slab* slab = slabs_; slab != nullptr; slab = slab->next) {
        if (slab->taken == 0) bytes += slab->range.length();
    }
    return bytes;
}

const Block* Heap::block_around(Address address) const {
    for (const Slab* slab = slabs_; slab != nullptr; slab = slab->next) {
        if (!slab->range.contains(address)) continue;
        const Block* block = slab->lowest;
        while (address - block->base >= block->size) block = block->above;
        return block;
    }
    return nullptr;
}

void Heap::count(std::size_t& slabs, std::size_t& free_ranges) {
    give_parked();
    for (const Slab* slab = slabs_; slab != nullptr; slab = slab->next, ++slabs) {
        for (const Block* block = slab->lowest; block != nullptr; block = block->above) {
            free_ranges += block->lane != nullptr;
        }
    }
}

}  // namespace mlc::pool
