#include "pool/slab_heap.hpp"

namespace mlc::pool {
namespace {

bool is_free(const Block* block) { return block != nullptr && block->is_free; }
bool is_ready(const Block* block) { return is_free(block) && block->fence == nullptr; }

bool takes_whole_slab(const Request& request, const Slab& slab) {
    return request.must_be_alone || (slab.size_class == kAlone && !request.any_slab);
}

bool suits(const Slab& slab, const Request& request) {
    if (request.any_slab) return true;
    if (slab.size_class == kAlone) {
        return request.size_class != kSmall && slab.range.length() / 2 < request.size;
    }
    return !request.must_be_alone && (slab.size_class == kSmall) == (request.size_class == kSmall);
}

// Replaces `best` with a smaller block of the list that will do.
template <class Usable>
void improve(Block*& best, const FreeList& list, const Request& request, const Usable& usable) {
    for (const SizeBins& bins : list.bins) {
        Block* block = bins.empty() ? nullptr : bins.best_fit(request.size);
        if (block == nullptr || (best != nullptr && best->size <= block->size)) continue;
        const Slab& slab = *block->slab;
        if (suits(slab, request) && usable(*block) &&
            (!takes_whole_slab(request, slab) || block->size == slab.range.length())) {
            best = block;
        }
    }
}

struct Run {
    Block* first = nullptr;
    std::size_t size = SIZE_MAX;
};

// Replaces `best` with a shorter run of the slab that has `size` bytes. Measures its longest too.
void improve(Run& best, Slab& slab, std::size_t size, SlabHeap::Usable usable) {
    slab.longest_run = 0;
    std::size_t free_bytes = 0;
    Block* first = nullptr;
    for (Block* block = &slab.first_block; block != nullptr; block = block->above) {
        free_bytes = block->is_free ? free_bytes + block->size : 0;
        slab.longest_run = std::max(slab.longest_run, free_bytes);
        if (!block->is_free || !usable(*block)) continue;
        if (first == nullptr) first = block;
        if (is_free(block->above) && usable(*block->above)) continue;
        const Run run{first, block->base + block->size - first->base};
        if (run.size >= size && run.size < best.size) best = run;
        first = nullptr;
    }
}

}  // namespace

FreeList* SlabHeap::move_to_front(UniqueId stream) {
    for (FreeList** link = &lists_; *link != nullptr; link = &(*link)->next) {
        FreeList& list = **link;
        if (list.stream != stream) continue;
        *link = list.next;
        add_list(list);
        return &list;
    }
    return nullptr;
}

FreeList* SlabHeap::claim_list(UniqueId stream) {
    constexpr std::size_t kManyLists = 16;
    if (FreeList* own = list_of(stream)) return own;
    FreeList* unused = nullptr;
    std::size_t count = 0;
    for (FreeList* list = lists_; list != nullptr; list = list->next, ++count) {
        if (list->oldest == nullptr) unused = list;
    }
    if (unused == nullptr || count < kManyLists) return nullptr;
    unused->stream = stream;
    return move_to_front(stream);
}

Fence* SlabHeap::take_spare_fence() {
    return spare_fences_ != nullptr ? std::exchange(spare_fences_, spare_fences_->newer) : nullptr;
}

void SlabHeap::begin_fence(Fence& fence, FreeList& list, Block* block) {
    fence = {.event = fence.event,
             .users = 1,
             .serial = ++last_serial_,
             .block = block,
             .list = &list,
             .older = list.newest};
    (list.newest != nullptr ? list.newest->newer : list.oldest) = &fence;
    list.newest = &fence;
    if (block != nullptr) block->fence = &fence;
}

void SlabHeap::set_state(Fence& fence, bool recorded) {
    fence.state = recorded ? Fence::State::kRecorded : Fence::State::kUnrecorded;
    if (!recorded && fence.list != nullptr) ++unrecorded_fences_;
}

void SlabHeap::stop_using(Fence& fence) {
    if (--fence.users == 0 && fence.list == nullptr) add_spare_fence(fence);
}

// Its block must be in no bin.
void SlabHeap::unlink(Fence& fence) {
    FreeList& list = *std::exchange(fence.list, nullptr);
    (fence.older != nullptr ? fence.older->newer : list.oldest) = fence.newer;
    (fence.newer != nullptr ? fence.newer->older : list.newest) = fence.older;
    if (fence.state == Fence::State::kUnrecorded) --unrecorded_fences_;
    if (fence.block != nullptr) fence.block->fence = nullptr;
    if (fence.users == 0) add_spare_fence(fence);
}

void SlabHeap::finish(Fence& fence) {
    if (fence.list == nullptr) return;
    Block* const block = is_free(fence.block) ? fence.block : nullptr;
    if (block != nullptr) remove(*block);
    unlink(fence);
    if (block != nullptr) insert(*block);
}

void SlabHeap::finish_up_to(std::uint64_t serial) {
    for (FreeList* list = lists_; list != nullptr; list = list->next) {
        while (list->oldest != nullptr && list->oldest->serial <= serial) finish(*list->oldest);
    }
}

void SlabHeap::add_spares(std::span<Block> blocks) {
    for (Block& block : blocks) put_spare(block);
}

SizeBins& SlabHeap::bins_of(const Block& block) {
    return (block.fence != nullptr ? *block.fence->list : ready_).bins[block.slab->size_class];
}

void SlabHeap::insert(Block& block) {
    Block* whole = &block;
    if (block.fence != nullptr) {
        fenced_bytes_ += block.size;
    } else {
        if (is_ready(block.above)) {
            remove(*block.above);
            merge_with_above(block);
        }
        if (is_ready(block.below)) {
            remove(*block.below);
            whole = &merge_with_above(*block.below);
        }
    }
    whole->is_free = true;
    bins_of(*whole).insert(*whole);
    Slab& slab = *whole->slab;
    const bool in_run = is_free(whole->above) || is_free(whole->below);
    if (!in_run && slab.size_class != kLarge) return;  // the bins find it
    slab.longest_run = std::max(slab.longest_run, in_run ? slab.range.length() : whole->size);
    longest_run_ = std::max(longest_run_, slab.longest_run);
}

void SlabHeap::remove(Block& block) {
    MLC_ASSERT(block.is_free);
    bins_of(block).remove(block);
    block.is_free = false;
    if (block.fence != nullptr) fenced_bytes_ -= block.size;
}

Block& SlabHeap::merge_with_above(Block& block) {
    Block& above = *block.above;
    MLC_ASSERT(above.below == &block && above.base == block.base + block.size);
    block.size += above.size;
    block.above = above.above;
    if (block.above != nullptr) block.above->below = &block;
    put_spare(above);
    return block;
}

Block* SlabHeap::find_own(const Request& request, const FreeList& own) {
    const auto any = [](const Block&) { return true; };
    Block* best = nullptr;
    improve(best, own, request, any);
    if (best == nullptr || best->size != request.size) improve(best, ready_, request, any);
    // Cutting into a run would break up what merging will make whole.
    const bool in_run = best != nullptr && (is_free(best->below) || is_free(best->above));
    if (!in_run || request.size_class != kLarge || best->size == request.size) return best;
    return find_run(request, [&](const Block& block) {
        return block.fence == nullptr || block.fence->list == &own;
    });
}

Block* SlabHeap::find(const Request& request, Usable usable) {
    // Large blocks are few, and pack better if a run counts as one block.
    Block* best = request.size_class == kLarge ? find_run(request, usable) : nullptr;
    if (best != nullptr) return best;
    improve(best, ready_, request, usable);
    for (const FreeList* list = lists_; list != nullptr; list = list->next) {
        improve(best, *list, request, usable);
    }
    return best != nullptr || request.size_class == kLarge ? best : find_run(request, usable);
}

// The bounds keep a pool that is only filling from searching its slabs again and again.
Block* SlabHeap::find_run(const Request& request, Usable usable) {
    if (longest_run_ < request.size) return nullptr;
    Run best;
    std::size_t longest = 0;
    for (Slab* slab = slabs_; slab != nullptr; slab = slab->next) {
        if (slab->longest_run >= request.size && suits(*slab, request)) {
            const bool whole = takes_whole_slab(request, *slab);
            improve(best, *slab, whole ? slab->range.length() : request.size, usable);
        }
        longest = std::max(longest, slab->longest_run);
    }
    longest_run_ = longest;
    return best.first;
}

void SlabHeap::take(Block& first, const Request& request) {
    Slab& slab = *first.slab;
    const Address end =
        takes_whole_slab(request, slab) ? slab.range.end : first.base + request.size;
    for (Block* piece = &first;; piece = first.above) {
        remove(*piece);
        if (piece->base + piece->size > end) {
            MLC_ASSERT(has_spare());
            Block& rest = *std::exchange(spares_, spares_->next);
            rest = *piece;
            piece->size = end - piece->base;
            rest.base = end;
            rest.size -= piece->size;
            rest.below = piece;
            if (rest.above != nullptr) rest.above->below = &rest;
            piece->above = &rest;
            if (std::exchange(piece->fence, nullptr) != nullptr) rest.fence->block = &rest;
            insert(rest);
        }
        if (piece->fence != nullptr) unlink(*piece->fence);
        if (piece != &first) merge_with_above(first);
        if (first.base + first.size == end) break;
    }
    first.requested = request.size;
    if (slab.used_blocks++ == 0) idle_bytes_ -= slab.range.length();
}

void SlabHeap::put_back(Block& block) {
    MLC_ASSERT(!block.is_free && block.slab->used_blocks != 0);
    if (--block.slab->used_blocks == 0) idle_bytes_ += block.slab->range.length();
    insert(block);
}

Block& SlabHeap::add_slab(Slab& slab, SlabPool& pool) {
    slab.first_block = {
        .base = slab.range.begin, .size = slab.range.length(), .slab = &slab, .pool = &pool};
    slab.next = std::exchange(slabs_, &slab);
    idle_bytes_ += slab.range.length();
    insert(slab.first_block);
    return slab.first_block;
}

Slab* SlabHeap::remove_idle_slabs(std::size_t bytes) {
    Slab* removed = nullptr;
    for (Slab** link = &slabs_; idle_bytes_ != 0 && *link != nullptr && bytes != 0;) {
        Slab& slab = **link;
        if (slab.used_blocks != 0) {
            link = &slab.next;
            continue;
        }
        for (Block* block = &slab.first_block; block != nullptr; block = block->above) {
            remove(*block);
            if (block->fence != nullptr) unlink(*block->fence);
            if (block != &slab.first_block) put_spare(*block);
        }
        idle_bytes_ -= slab.range.length();
        bytes -= std::min(bytes, slab.range.length());
        *link = std::exchange(slab.next, removed);
        removed = &slab;
    }
    return removed;
}

std::size_t SlabHeap::longest_idle_slab_below(std::size_t size) const {
    std::size_t longest = 0;
    for (const Slab* slab = slabs_; idle_bytes_ != 0 && slab != nullptr; slab = slab->next) {
        const std::size_t length = slab->range.length();
        if (slab->used_blocks == 0 && length < size) longest = std::max(longest, length);
    }
    return longest;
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

void SlabHeap::count(std::size_t& slabs, std::size_t& free_ranges) const {
    for (const Slab* slab = slabs_; slab != nullptr; slab = slab->next, ++slabs) {
        for (const Block* block = &slab->first_block; block != nullptr; block = block->above) {
            free_ranges += block->is_free && !is_free(block->below) ? 1 : 0;
        }
    }
}

}  // namespace mlc::pool
