// A slab pool's blocks and slabs. Its frees and their fences are in slab_pool_frees.cpp.
#include "pool/slab_pool.hpp"

#include <array>

#include "base/malloc_ptr.hpp"
#include "stream/order.hpp"

namespace mlc::pool {
namespace {

// A capturing stream has no id: its graph is not ordered after the stream's earlier work.
bool needs_no_wait(const Block& block, const CallerStream& caller) {
    const Fence* fence = block.fence;
    return fence == nullptr ||
           (caller.id != 0 && (fence->list->stream == caller.id || fence->follower == caller.id));
}

}  // namespace

struct SlabPool::SpareBlocks {
    std::array<Block, 32> blocks;
    SpareBlocks* next = nullptr;
};

void SlabPool::dispose(bool context_is_alive) MLC_UNANALYSED {
    MLC_ASSERT(usage.reserved == 0 && usage.pending == 0 && usage.blocks == 0);
    heap.finish_up_to(heap.last_serial());
    while (Fence* fence = heap.take_spare_fence()) {
        if (context_is_alive && fence->event != nullptr)
            stream::calls().destroy_event(fence->event);
        std::free(fence);
    }
    for (FreeList* list = heap.lists(); list != nullptr;)
        std::free(std::exchange(list, list->next));
    while (spare_blocks_ != nullptr) std::free(std::exchange(spare_blocks_, spare_blocks_->next));
}

bool SlabPool::with_spare(FunctionRef<void()> action) {
    for (MallocPtr<SpareBlocks> created;;) {
        {
            const Lock lock(mutex);
            if (created) {
                heap.add_spares(created->blocks);
                created->next = spare_blocks_;
                spare_blocks_ = created.release();
            }
            if (heap.has_spare()) {
                action();
                return true;
            }
        }
        created.reset(malloc_object<SpareBlocks>());
        if (!created) return false;
    }
}

Block* SlabPool::reuse_at_once(const Request& request, const CallerStream& caller) {
    Block* block = nullptr;
    with_spare([&]() MLC_REQUIRES(mutex) {
        block =
            heap.find(request, [&](const Block& piece) { return needs_no_wait(piece, caller); });
        if (block != nullptr) hand_out(*block, request);
    });
    if (block != nullptr && caller.capturing) share_with_graph(*block, caller);
    return block;
}

// Each turn waits for one fence, and then looks again, since the lock is not held meanwhile.
Block* SlabPool::reuse(const Request& request, const CallerStream& caller, bool may_add_wait) {
    if (caller.id == 0) return reuse_at_once(request, caller);
    const stream::Predecessors predecessors = stream::predecessors_of(caller.id);
    const auto comes_first = [&](const Fence& fence) {
        const bool either_is_legacy = ((caller.id | fence.stream) & stream::kLegacyMark) != 0;
        return (either_is_legacy && caller.blocking && fence.list->blocking) ||
               predecessors.include(fence.stream, fence.moment);
    };
    for (;;) {
        if (Block* block = reuse_at_once(request, caller)) return block;
        Fence* fence = nullptr;
        {
            const Lock lock(mutex);
            const auto usable = [&](const Block& block) {
                return needs_no_wait(block, caller) ||
                       (block.fence->state == Fence::State::kRecorded &&
                        (may_add_wait || comes_first(*block.fence)));
            };
            const Block* piece = heap.find(request, usable);
            if (piece == nullptr) return nullptr;
            while (piece != nullptr && piece->is_free && needs_no_wait(*piece, caller)) {
                piece = piece->above;
            }
            if (piece == nullptr || !piece->is_free || !usable(*piece)) break;
            fence = piece->fence;
            ++fence->users;
            if (!comes_first(*fence)) ++usage.waits;
        }
        const bool follows = stream::make_wait(caller, fence->event);
        const Lock lock(mutex);
        if (follows) fence->follower = caller.id;
        heap.stop_using(*fence);
        if (!follows) break;
    }
    return reuse_at_once(request, caller);
}

Result SlabPool::grow(const Request& request, std::size_t length, const CallerStream& caller,
                      SlabSource source, Block*& block) {
    block = nullptr;
    MallocPtr<Slab> slab(malloc_object<Slab>());
    {
        const Lock lock(mutex);
        length = std::min(length, align_down(usage.room(usage.reserved), kGranule));
        if (!slab || length < request.size) return cuda::kOutOfMemory;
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
        slab->size_class = request.size_class;
        Block& whole = heap.add_slab(*slab.release(), *this);
        if (!heap.has_spare()) return;
        hand_out(whole, request);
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
    usage.remove_block(block.requested);
    const Slab& slab = *block.slab;
    heap.put_back(block);
    if (on_idle_slab == nullptr || slab.used_blocks != 0) return false;
    on_idle_slab(*this);
    return true;
}

void SlabPool::release_idle_slabs(std::size_t keep, FunctionRef<void(Range)> release) {
    Slab* slabs = nullptr;
    {
        const Lock lock(mutex);
        slabs = heap.remove_idle_slabs(usage.reserved - std::min(usage.reserved, keep));
        for (const Slab* slab = slabs; slab != nullptr; slab = slab->next) {
            usage.reserved -= slab->range.length();
        }
    }
    while (slabs != nullptr) {
        const MallocPtr<Slab> slab(std::exchange(slabs, slabs->next));
        release(slab->range);
    }
}

}  // namespace mlc::pool
