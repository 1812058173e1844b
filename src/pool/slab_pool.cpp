// A slab pool's blocks and slabs. Its free lists are in slab_pool_streams.cpp.
#include "pool/slab_pool.hpp"

#include <array>

#include "base/log.hpp"
#include "base/malloc_ptr.hpp"

namespace mlc::pool {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr std::size_t kPage = 2 * kMiB;            // the driver's unit
constexpr std::size_t kLargeSlabStep = 32 * kMiB;  // the smallest preferred large slab

bool has_finished(const StreamFreeList& list, Ticket ticket) {
    return ticket == 0 || ticket <= list.stream->reached();
}

// A graph is not ordered after the stream that captured it.
bool is_ordered(const CallerStream& caller, const StreamFreeList& list, Ticket ticket) {
    if (has_finished(list, ticket)) return true;
    return !caller.capturing &&
           (list.id == caller.id || (list.follower == caller.id && ticket <= list.followed));
}

}  // namespace

struct SlabPool::SpareBlocks {
    std::array<Block, 32> blocks;
    SpareBlocks* next = nullptr;
};

void SlabPool::dispose() MLC_UNANALYSED {
    MLC_ASSERT(usage.reserved == 0 && usage.pending == 0 && usage.blocks == 0);
    for (StreamFreeList* list = heap_.free_lists(); list != nullptr;) {
        MLC_ASSERT(list->pins == 0);
        list->stream->release();
        std::free(std::exchange(list, list->next));
    }
    while (spare_blocks_ != nullptr) std::free(std::exchange(spare_blocks_, spare_blocks_->next));
}

bool SlabPool::with_spare(FunctionRef<void()> action) {
    for (MallocPtr<SpareBlocks> created;;) {
        {
            const Lock lock(mutex);
            if (created) {
                heap_.add_spares(created->blocks);
                created->next = spare_blocks_;
                spare_blocks_ = created.release();
            }
            if (heap_.has_spare()) {
                action();
                return true;
            }
        }
        created.reset(malloc_object<SpareBlocks>());
        if (!created) return false;
    }
}

Block* SlabPool::reuse(std::size_t size, SizeClass size_class, const CallerStream& caller,
                       Reuse how) {
    MLC_ASSERT(size - 1 < kLargestBlock && size % kGranule == 0);
    const auto is_ready = [&](const Block& block) {
        return is_ordered(caller, *block.free_list, block.ticket);
    };
    const auto can_be_ready = [&](const Block& block) {
        return is_ready(block) || block.free_list->stream->can_wait_for(block.ticket);
    };
    if (Block* block = take(size, size_class, caller, is_ready)) return block;
    if (how == Reuse::kKnown) return nullptr;
    {
        const Lock lock(mutex);
        const auto any = [](const Block&) { return true; };
        if (heap_.find(size, size_class, nullptr, any) == nullptr) return nullptr;
        ++usage.waits;
    }
    poll_streams();
    if (Block* block = take(size, size_class, caller, is_ready)) return block;
    if (how == Reuse::kFinished || caller.capturing) return nullptr;
    return take(size, size_class, caller, can_be_ready);
}

// The pieces are taken before the driver is asked to order them, so nobody can take them meanwhile.
Block* SlabPool::take(std::size_t size, SizeClass size_class, const CallerStream& caller,
                      Usable usable) {
    Block* first = nullptr;
    bool ready = true;
    with_spare([&]() MLC_REQUIRES(mutex) {
        first = heap_.find(size, size_class, own_list(caller), usable);
        if (first == nullptr) return;
        for (Block* piece = first;; piece = piece->above) {
            const std::size_t missing = first->base + size - piece->base;
            ready = ready && is_ordered(caller, *piece->free_list, piece->ticket);
            set_last_user(*piece, *piece->free_list);
            heap_.take(*piece, std::min(missing, piece->size));
            if (piece->size == missing) break;
        }
        if (ready) finish_pieces(*first, size, true);
    });
    if (!ready) {
        const bool ordered = order_after_pieces(*first, size, caller);
        const Lock lock(mutex);
        first = finish_pieces(*first, size, ordered);
    }
    if (first != nullptr && caller.capturing) share_with_graph(*first, caller);
    return first;
}

bool SlabPool::order_after_pieces(const Block& first, std::size_t size,
                                  const CallerStream& caller) {
    for (const Block* piece = &first;; piece = piece->above) {
        StreamFreeList& list = *piece->last_user;
        bool ordered = false;
        {
            const Lock lock(mutex);
            ordered = is_ordered(caller, list, piece->ticket);
        }
        if (!ordered) {
            const Ticket followed = list.stream->make_wait(caller.handle, piece->ticket);
            if (followed == 0) return false;
            const Lock lock(mutex);
            list.follower = caller.id;
            list.followed = followed;
        }
        if (piece->base + piece->size == first.base + size) return true;
    }
}

// Joins the pieces into one block, or returns each to where it came from.
Block* SlabPool::finish_pieces(Block& first, std::size_t size, bool ordered) {
    if (!ordered) {
        const Address end = first.base + size;
        for (Block* piece = &first; piece != nullptr;) {
            Block* const next = piece->base + piece->size != end ? piece->above : nullptr;
            return_to_last_user(*std::exchange(piece, next));
        }
        return nullptr;
    }
    --std::exchange(first.last_user, nullptr)->pins;
    while (first.size != size) {
        --first.above->last_user->pins;
        heap_.join_above(first);
    }
    hand_out(first);
    return &first;
}

// Larger slabs waste less at their ends, so slabs grow with a pool that is filling up. A pool with
// free space that is too fragmented is near its peak, and a large slab would stay mostly unused.
std::size_t SlabPool::preferred_slab_size(std::size_t size) {
    if (size_class_of(size) == kSmall) return kPage;
    const Lock lock(mutex);
    const bool filling = usage.reserved - usage.used <= usage.reserved / 16;
    const std::size_t least =
        filling ? std::clamp(usage.reserved / 8, kLargeSlabStep, 8 * kLargeSlabStep)
                : kLargeSlabStep;
    return align_up(std::max(size, least), kPage);
}

Result SlabPool::grow(std::size_t size, std::size_t length, const CallerStream& caller,
                      Source source, Block*& block) {
    block = nullptr;
    MallocPtr<Slab> slab(malloc_object<Slab>());
    {
        const Lock lock(mutex);
        length = std::min(length, align_down(usage.room(usage.reserved), kGranule));
        if (!slab || length < size) return cuda::kOutOfMemory;
        usage.pending += length;
    }
    Address base = 0;
    const Result result = source(length, base);
    const auto add_slab = [&]() MLC_REQUIRES(mutex) {
        usage.pending -= length;
        if (result != kSuccess) return;
        usage.reserved += length;
        usage.reserved_peak = std::max(usage.reserved_peak, usage.reserved);
        slab->range = Range::at(base, length);
        slab->size_class = size_class_of(size);
        StreamFreeList* own = own_list(caller);
        Block& whole =
            heap_.add_slab(*slab.release(), *this, own != nullptr ? *own : heap_.shared_list());
        if (!heap_.has_spare()) return;
        heap_.take(whole, size);
        hand_out(whole);
        block = &whole;
    };
    if (!with_spare(add_slab)) {
        const Lock lock(mutex);
        add_slab();
    }
    if (block == nullptr) return result != kSuccess ? result : cuda::kOutOfMemory;
    if (caller.capturing) share_with_graph(*block, caller);
    return kSuccess;
}

void SlabPool::share_with_graph(Block& block, const CallerStream& caller) {
    {
        const Lock lock(mutex);
        ++block.references;
    }
    block.capture = stream::watch_capture(caller.handle);
    if (!stream::hold_until_graph_ends(caller.handle, release_from_graph, &block)) {
        release_from_graph(&block);
    }
}

void SlabPool::release_from_graph(void* block) {
    SlabPool& pool = *static_cast<Block*>(block)->pool;
    const Lock lock(pool.mutex);
    pool.drop_reference(*static_cast<Block*>(block));
}

bool SlabPool::drop_reference(Block& block) {
    MLC_ASSERT(block.references != 0);
    if (--block.references != 0) return false;
    usage.remove_block(block.size);
    return return_to_last_user(block);
}

// Memory that any stream could have is not merged into a block that none can wait for.
bool SlabPool::return_to_last_user(Block& block) {
    StreamFreeList& list = *std::exchange(block.last_user, nullptr);
    const Slab& slab = *block.slab;
    --list.pins;
    heap_.flush_deferred();
    heap_.put_back(block, list, block.ticket != 0 && !list.stream->can_wait_for(block.ticket));
    if (on_idle_slab == nullptr || slab.used_blocks != 0) return false;
    on_idle_slab(*this);
    return true;
}

bool SlabPool::let_go_and_unpin(Block& block, StreamFreeList& list, Ticket ticket) {
    const Lock lock(mutex);
    --list.pins;
    return let_go(block, list, ticket);
}

bool SlabPool::free_finished(Block& block) {
    const Lock lock(mutex);
    return let_go(block, heap_.shared_list(), 0);
}

bool SlabPool::free_slowly(Block& block, const CallerStream& caller) {
    if (caller.capturing) return free_in_capture(block, caller);
    if (StreamFreeList* list = pin_list(caller)) {
        return let_go_and_unpin(block, *list, list->stream->mark());
    }
    MLC_TRACE_LOG("slab pool: stream %p can have no event, so waiting for it", caller.handle);
    const stream::RelaxedCaptureMode relaxed;
    stream::calls().synchronize_stream(caller.handle);
    return free_finished(block);
}

// The stream may still be running work from before the capture, which cannot have used a block that
// the capture itself allocated.
bool SlabPool::free_in_capture(Block& block, const CallerStream& caller) {
    MLC_TRACE_LOG("slab pool: %p is freed in a capture", pointer_to(block.base));
    const bool only_captured = stream::is_watched_and_open(block.capture);
    share_with_graph(block, caller);
    if (only_captured) return free_finished(block);
    // Without a list the block is lost, which is safe.
    StreamFreeList* list = pin_list(caller);
    return list != nullptr && let_go_and_unpin(block, *list, list->stream->promise());
}

Slab* SlabPool::remove_idle_slab(Address base, Idle which) {
    Slab* slab = heap_.remove_idle_slabs(1, [&](const Block& block) {
        return block.slab->range.begin == base &&
               (which == Idle::kAll || has_finished(*block.free_list, block.ticket));
    });
    if (slab != nullptr) usage.reserved -= slab->range.length();
    return slab;
}

std::size_t SlabPool::release_idle_slabs(std::size_t keep, Idle which,
                                         FunctionRef<void(Range)> release) {
    const auto may_go = [&](const Block& block) {
        return which == Idle::kAll || has_finished(*block.free_list, block.ticket);
    };
    Slab* slabs = nullptr;
    std::size_t bytes = 0;
    {
        const Lock lock(mutex);
        slabs = heap_.remove_idle_slabs(usage.reserved - std::min(usage.reserved, keep), may_go);
        for (const Slab* slab = slabs; slab != nullptr; slab = slab->next) {
            bytes += slab->range.length();
        }
        usage.reserved -= bytes;
    }
    while (slabs != nullptr) {
        const MallocPtr<Slab> slab(std::exchange(slabs, slabs->next));
        release(slab->range);
    }
    return bytes;
}

}  // namespace mlc::pool
