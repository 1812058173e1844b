// A stream-ordered allocator over slabs. Its owner supplies the slabs and the lock, and chooses
// when to wait, grow and shrink.
//
// Each free records an event of its own. The stream that freed a block may reuse it at once;
// another needs that event to have been reached, or must wait for it.
//
// Calls that are not marked as needing the lock take it themselves, and may call the driver.
#pragma once

#include "base/mutex.hpp"
#include "pool/slab_heap.hpp"
#include "stream/caller_stream.hpp"

namespace mlc::pool {

using cuda::kSuccess, cuda::Result;
using stream::CallerStream;

struct Usage {
    void add_block(std::size_t size) {
        used += size;
        used_peak = std::max(used_peak, used);
        ++blocks;
        ++allocations;
    }
    void remove_block(std::size_t size) {
        MLC_ASSERT(blocks != 0 && used >= size);
        used -= size;
        --blocks;
    }

    // What the limit leaves when `spent` bytes count against it.
    std::size_t room(std::size_t spent) const {
        return limit == 0 ? kLargestBlock : limit - std::min(limit, spent + pending);
    }

    std::size_t limit = 0;    // zero is none
    std::size_t pending = 0;  // being requested from the driver; counts against the limit
    std::size_t used = 0;
    std::size_t used_peak = 0;
    std::size_t reserved = 0;
    std::size_t reserved_peak = 0;
    std::size_t blocks = 0;
    std::uint64_t allocations = 0;
    std::uint64_t waits = 0;  // how often a request had to wait for another stream's free
};

class SlabPool {
  public:
    using SlabSource = FunctionRef<Result(std::size_t length, Address& base)>;

    // The lock must outlive the pool. The owner holds it across fork.
    explicit constexpr SlabPool(Mutex& lock) : mutex(lock) {}

    // Frees the pool's own memory. It must have no slab left, and no call under way.
    void dispose(bool context_is_alive);

    Mutex& mutex;
    Usage usage MLC_GUARDED_BY(mutex);
    SlabHeap heap MLC_GUARDED_BY(mutex);

    // If set, it is called under the lock when a slab becomes wholly free. That may be on a thread
    // of the driver's, when a graph ends.
    void (*on_idle_slab)(SlabPool&) MLC_GUARDED_BY(mutex) = nullptr;

    // ---- The fast paths, for a stream that has a list and is not capturing

    Block* reuse_own(const Request& request, UniqueId stream) MLC_REQUIRES(mutex) {
        const FreeList* own = heap.list_of(stream);
        Block* block = own != nullptr && heap.has_spare() ? heap.find_own(request, *own) : nullptr;
        if (block != nullptr) hand_out(*block, request);
        return block;
    }

    // False if `free` is needed. `idle` is as its result.
    bool try_free(Block& block, const CallerStream& caller, bool& idle) MLC_EXCLUDES(mutex);

    // ---- Allocation. All from here on needs the pool's context to be current, and the capture
    // mode relaxed. On a capturing stream, the graph holds the block too.

    // Gives the stream a list, as its first free would.
    void add_stream(const CallerStream& caller) MLC_EXCLUDES(mutex);

    // A block whose frees the caller's stream comes after, or else null. With `may_add_wait`, also
    // one whose frees it can be made to come after.
    Block* reuse(const Request& request, const CallerStream& caller, bool may_add_wait)
        MLC_EXCLUDES(mutex);

    // A block from a new slab of `length` bytes, or of as many as the limit leaves.
    Result grow(const Request& request, std::size_t length, const CallerStream& caller,
                SlabSource source, Block*& block) MLC_EXCLUDES(mutex);

    // ---- Freeing. The block keeps the pool from being empty, so these touch the pool no more once
    // they have let go of it. Each returns whether it called on_idle_slab.

    // After the work that is queued on the stream so far, and any graph that it is capturing.
    bool free(Block& block, const CallerStream& caller) MLC_EXCLUDES(mutex);

    // For a block that no queued work uses, graphs aside. It needs no context.
    bool free_finished(Block& block) MLC_EXCLUDES(mutex);

    // ---- Fences

    // Adds a fence with no block, for a free that the driver has been given.
    void note_free(const CallerStream& caller) MLC_EXCLUDES(mutex);

    // Finishes the fences whose events have been reached, without waiting. True if that was all.
    bool poll_fences() MLC_EXCLUDES(mutex);

    // ---- Slabs

    // Gives wholly free slabs to `release`, outside the lock, until at most `keep` bytes are
    // reserved. Queued work may still use them.
    void release_idle_slabs(std::size_t keep, FunctionRef<void(Range)> release) MLC_EXCLUDES(mutex);

  private:
    struct SpareBlocks;

    void hand_out(Block& block, const Request& request) MLC_REQUIRES(mutex) {
        heap.take(block, request);
        block.references = 1;
        block.capture = 0;
        usage.add_block(request.size);
    }

    Block* reuse_at_once(const Request& request, const CallerStream& caller) MLC_EXCLUDES(mutex);
    bool drop_reference(Block& block) MLC_REQUIRES(mutex);
    void share_with_graph(Block& block, const CallerStream& caller) MLC_EXCLUDES(mutex);
    static void release_from_graph(void* block);

    // Runs `action` under the lock, when the heap has a spare. False if there is no memory for one.
    bool with_spare(FunctionRef<void()> action) MLC_EXCLUDES(mutex);

    // Runs `action` under the lock, on the stream's list. False if there is no memory for one.
    bool with_list(const CallerStream& caller, FunctionRef<void(FreeList&)> action)
        MLC_EXCLUDES(mutex);

    // Null if there is no memory.
    Fence* begin_fence(const CallerStream& caller, Block* block) MLC_EXCLUDES(mutex);

    // Also drops the user's reference to the block, if there is one.
    bool record_fence(Fence& fence, const CallerStream& caller, Block* block) MLC_EXCLUDES(mutex);

    SpareBlocks* spare_blocks_ MLC_GUARDED_BY(mutex) = nullptr;
};

}  // namespace mlc::pool
