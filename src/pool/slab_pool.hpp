// A stream-ordered allocator over slabs. It belongs to no context and has no handle. Its owner
// supplies the slabs and the lock, chooses when to wait, grow and shrink, and finds blocks by their
// addresses, with a BlockIndex.
//
// A freed block is in the free list of the stream that freed it, which may reuse it at once.
// Another stream must first be ordered after that stream's event. Nothing here waits for a context.
//
//     Block* block = pool.reuse(size, caller, Reuse::kWaiting);
//     if (block == nullptr) pool.grow(size, pool.preferred_slab_size(size), caller, source, block);
//     pool.free(*block, caller);
//
// Sizes are multiples of kGranule, from there to kLargestBlock. Calls that are not marked as
// needing the lock take it themselves, and may call the driver.
#pragma once

#include "base/mutex.hpp"
#include "pool/slab_heap.hpp"
#include "stream/tracked_stream.hpp"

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
    std::uint64_t waits = 0;  // how often a request turned to other streams' blocks
};

// How far a request goes for other streams' blocks. Each includes those before it.
enum class Reuse {
    kKnown,     // those whose work is known to have finished
    kFinished,  // those whose work has finished, asking the driver
    kWaiting,   // any; the caller's stream is made to wait. A capturing stream never is
};

// Which wholly free slabs to release.
enum class Idle {
    kFinished,  // those whose work is known to have finished; see poll_streams
    kAll,       // for memory that has gone, or whose release waits by itself
};

class SlabPool {
  public:
    using Source = FunctionRef<Result(std::size_t length, Address& base)>;

    // The lock must outlive the pool. The owner holds it across fork.
    explicit constexpr SlabPool(Mutex& lock) : mutex(lock) {}

    // Frees the pool's own memory. It must have no slab left, and no call under way.
    void dispose();

    Mutex& mutex;
    Usage usage MLC_GUARDED_BY(mutex);

    // If set, it is called under the lock when a slab becomes wholly free. That may be on a thread
    // of the driver's, when a graph ends.
    void (*on_idle_slab)(SlabPool&) MLC_GUARDED_BY(mutex) = nullptr;

    // ---- Allocation. On a capturing stream, the graph holds the block too.

    // The fast path: a block that this stream has freed, or null. `id` is not zero.
    Block* reuse_own(std::size_t size, UniqueId id) MLC_REQUIRES(mutex) {
        StreamFreeList* list = heap_.free_list_of(id);
        Block* block = list != nullptr ? heap_.take_own(*list, size) : nullptr;
        if (block != nullptr) hand_out(*block);
        return block;
    }

    // A block from the present slabs, or null.
    Block* reuse(std::size_t size, const CallerStream& caller, Reuse how) MLC_EXCLUDES(mutex) {
        return reuse(size, size_class_of(size), caller, how);
    }

    // The other size class's slabs are for when the pool cannot grow.
    Block* reuse(std::size_t size, SizeClass size_class, const CallerStream& caller, Reuse how)
        MLC_EXCLUDES(mutex);

    // A multiple of 2 MiB.
    std::size_t preferred_slab_size(std::size_t size) MLC_EXCLUDES(mutex);

    // A block from a new slab of `length` bytes, or of as many as the limit leaves.
    Result grow(std::size_t size, std::size_t length, const CallerStream& caller, Source source,
                Block*& block) MLC_EXCLUDES(mutex);

    // ---- Freeing. The block keeps the pool from being empty, so these touch the pool no more once
    // they have let go of it. Each returns whether it called on_idle_slab.

    // After the work that is queued on the stream so far, and any graph that it is capturing.
    bool free(Block& block, const CallerStream& caller) MLC_EXCLUDES(mutex) {
        bool idle = false;
        return try_free(block, caller, idle) ? idle : free_slowly(block, caller);
    }

    // The fast path of `free`. False if the stream is capturing, or has no free list yet.
    bool try_free(Block& block, const CallerStream& caller, bool& idle) MLC_EXCLUDES(mutex) {
        if (caller.capturing) return false;
        StreamFreeList* list = nullptr;
        {
            const Lock lock(mutex);
            list = heap_.free_list_of(caller.id);
            if (list == nullptr) return false;
            if (list->stream->may_put_off_record()) {
                idle = let_go(block, *list, list->stream->promise());
                return true;
            }
            ++list->pins;
        }
        idle = let_go_and_unpin(block, *list, list->stream->record());
        return true;
    }

    // For a block that no queued work uses, graphs aside.
    bool free_finished(Block& block) MLC_EXCLUDES(mutex);

    // ---- Streams

    // Gives the stream a free list, as its first free would. Then it has its new slabs to itself.
    void add_stream(const CallerStream& caller) MLC_EXCLUDES(mutex);

    // Makes the two calls below cover the work that is queued on the stream so far.
    void note_work(const CallerStream& caller) MLC_EXCLUDES(mutex);

    // Learns which frees have finished, without waiting.
    void poll_streams() MLC_EXCLUDES(mutex);

    // Blocks until the frees so far have finished, as far as they can be waited for.
    Result wait_for_streams() MLC_EXCLUDES(mutex);

    // ---- Slabs

    // The bytes in slabs that are wholly free, even if queued work may still use them.
    std::size_t idle_bytes() MLC_REQUIRES(mutex) { return heap_.idle_bytes(); }

    // Gives wholly free slabs to `release`, outside the lock, until at most `keep` bytes are
    // reserved. It neither waits nor calls the driver. Returns the bytes released.
    std::size_t release_idle_slabs(std::size_t keep, Idle which, FunctionRef<void(Range)> release)
        MLC_EXCLUDES(mutex);

    // Takes out the slab at `base`, for the caller to release and to free. Null if it may not go.
    Slab* remove_idle_slab(Address base, Idle which) MLC_REQUIRES(mutex);

    // To list or count the slabs and blocks.
    SlabHeap& heap() MLC_REQUIRES(mutex) { return heap_; }

  private:
    struct SpareBlocks;
    using Usable = FunctionRef<bool(const Block&)>;

    void hand_out(Block& block) MLC_REQUIRES(mutex) {
        block.references = 1;
        block.capture = 0;
        usage.add_block(block.size);
    }

    // Drops the user's reference.
    bool let_go(Block& block, StreamFreeList& list, Ticket ticket) MLC_REQUIRES(mutex) {
        block.ticket = ticket;
        list.last_ticket = std::max(list.last_ticket, ticket);
        if (block.references != 1 || on_idle_slab != nullptr) [[unlikely]] {
            set_last_user(block, list);
            return drop_reference(block);
        }
        usage.remove_block(block.size);
        heap_.put_back_lazily(block, list);
        return false;
    }

    static void set_last_user(Block& block, StreamFreeList& list) {
        block.last_user = &list;
        ++list.pins;
    }

    bool let_go_and_unpin(Block& block, StreamFreeList& list, Ticket ticket) MLC_EXCLUDES(mutex);
    bool drop_reference(Block& block) MLC_REQUIRES(mutex);
    bool return_to_last_user(Block& block) MLC_REQUIRES(mutex);
    bool free_slowly(Block& block, const CallerStream& caller) MLC_EXCLUDES(mutex);
    bool free_in_capture(Block& block, const CallerStream& caller) MLC_EXCLUDES(mutex);
    void share_with_graph(Block& block, const CallerStream& caller) MLC_EXCLUDES(mutex);
    static void release_from_graph(void* block);

    // Runs `action` under the lock, when the heap has a spare. False if there is no memory for one.
    bool with_spare(FunctionRef<void()> action) MLC_EXCLUDES(mutex);

    Block* take(std::size_t size, SizeClass size_class, const CallerStream& caller, Usable usable)
        MLC_EXCLUDES(mutex);
    bool order_after_pieces(const Block& first, std::size_t size, const CallerStream& caller)
        MLC_EXCLUDES(mutex);
    Block* finish_pieces(Block& first, std::size_t size, bool ordered) MLC_REQUIRES(mutex);

    StreamFreeList* own_list(const CallerStream& caller) MLC_REQUIRES(mutex) {
        return caller.capturing ? nullptr : heap_.free_list_of(caller.id);
    }

    // Finds or adds the stream's list. Null if there is no memory.
    StreamFreeList* pin_list(const CallerStream& caller) MLC_EXCLUDES(mutex);
    void retire_oldest_list() MLC_EXCLUDES(mutex);
    void for_each_pending_stream(FunctionRef<void(stream::TrackedStream&, Ticket)> action)
        MLC_EXCLUDES(mutex);

    SlabHeap heap_ MLC_GUARDED_BY(mutex);
    SpareBlocks* spare_blocks_ MLC_GUARDED_BY(mutex) = nullptr;
    std::size_t list_count_ MLC_GUARDED_BY(mutex) = 0;
    std::uint64_t visits_ MLC_GUARDED_BY(mutex) = 0;
};

}  // namespace mlc::pool
