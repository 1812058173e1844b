// Splits slabs into blocks, and keeps the free ones. It calls neither the driver nor malloc, and
// has no lock.
//
// A freed block has a fence, and is in the list of the stream that freed it. When the fence is
// finished, the block moves to the ready list. Only there does it merge with its neighbours: a
// merged block would need the later of two fences, and so wait for work that never used it.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "base/function_ref.hpp"
#include "pool/size_bins.hpp"

namespace mlc::pool {

// A slab stays while any block in it does. So blocks share slabs only with others of like size.
enum SizeClass : unsigned {
    kSmall,
    kLarge,
    kAlone,  // one block has the whole slab, and needs more than half of it
    kSizeClasses
};
constexpr std::size_t kLargestSmall = kMiB;
constexpr std::size_t kLargestShared = 64 * kMiB;

struct Request {
    static constexpr Request of(std::size_t size, bool alone) {
        if (alone || size > kLargestShared) return {size, kAlone, alone};
        return {size, size <= kLargestSmall ? kSmall : kLarge, false};
    }

    std::size_t size;  // a multiple of kGranule, up to kLargestBlock
    SizeClass size_class;
    bool must_be_alone;
    bool any_slab = false;  // for a pool that cannot grow
};

struct Slab {
    Range range;
    SizeClass size_class = kSmall;
    std::size_t used_blocks = 0;  // blocks that are not free
    std::size_t longest_run = 0;  // no run of free blocks that find_run must know is longer
    Block first_block;
    Slab* next = nullptr;
};

struct FreeList {
    UniqueId stream = 0;    // its id
    bool blocking = false;  // as in CallerStream
    FreeList* next = nullptr;
    Fence* oldest = nullptr;
    Fence* newest = nullptr;
    SizeBins bins[kSizeClasses];
};

// The point in the GPU's work at which a block was freed.
struct Fence {
    enum class State : std::uint8_t {
        kRecording,
        kRecorded,
        kUnrecorded,  // only a wait for the whole context can finish it
    };

    cuda::Handle event = nullptr;  // made when it is first needed
    State state = State::kRecording;
    unsigned users = 0;        // calls that use the event outside the lock
    std::uint64_t serial = 0;  // counts the pool's fences
    UniqueId stream = 0;       // on which it was recorded
    std::uint64_t moment = 0;  // and when, as in stream/order.hpp
    UniqueId follower = 0;     // the last other stream that was made to wait for it
    Block* block = nullptr;
    FreeList* list = nullptr;  // null once it is finished
    Fence* older = nullptr;
    Fence* newer = nullptr;  // or the next spare
};

class SlabHeap {
  public:
    using Usable = FunctionRef<bool(const Block&)>;

    // ---- The streams' lists, most recently used first

    FreeList* list_of(UniqueId stream) {
        return lists_ != nullptr && lists_->stream == stream ? lists_ : move_to_front(stream);
    }
    // Takes over an unused list if there are many. Null if the caller must add one.
    FreeList* claim_list(UniqueId stream);
    void add_list(FreeList& list) { list.next = std::exchange(lists_, &list); }
    FreeList* lists() const { return lists_; }

    // ---- Fences

    Fence* take_spare_fence();

    // The caller becomes its user. A driver pool's fence has no block.
    void begin_fence(Fence& fence, FreeList& list, Block* block);
    void set_state(Fence& fence, bool recorded);
    void stop_using(Fence& fence);
    void finish(Fence& fence);
    void finish_up_to(std::uint64_t serial);

    std::uint64_t last_serial() const { return last_serial_; }
    bool has_unrecorded_fence() const { return unrecorded_fences_ != 0; }

    // ---- Blocks

    bool has_spare() const { return spares_ != nullptr; }
    void add_spares(std::span<Block> blocks);

    // As `find`, for the blocks that are ready or in `own`. It is quick, and may miss a run.
    Block* find_own(const Request& request, const FreeList& own);

    // The first of some usable free neighbours that are enough together, or null.
    Block* find(const Request& request, Usable usable);

    // Makes one block of what was found. It needs a spare.
    void take(Block& first, const Request& request);

    void put_back(Block& block);

    // The bytes of the free blocks that have a fence.
    std::size_t fenced_bytes() const { return fenced_bytes_; }

    // ---- Slabs

    // Returns its one free block.
    Block& add_slab(Slab& slab, SlabPool& pool);

    // Unlinks and returns wholly free slabs, until they amount to `bytes`.
    Slab* remove_idle_slabs(std::size_t bytes);

    // The bytes in slabs that are wholly free, even if queued work may still use them.
    std::size_t idle_bytes() const { return idle_bytes_; }

    // The length of the longest of those that is shorter than `size`.
    std::size_t longest_idle_slab_below(std::size_t size) const;

    const Block* block_around(Address address) const;
    void count(std::size_t& slabs, std::size_t& free_ranges) const;

  private:
    FreeList* move_to_front(UniqueId stream);
    void unlink(Fence& fence);
    SizeBins& bins_of(const Block& block);
    void insert(Block& block);
    void remove(Block& block);
    Block* find_run(const Request& request, Usable usable);
    Block& merge_with_above(Block& block);

    void add_spare_fence(Fence& fence) { fence.newer = std::exchange(spare_fences_, &fence); }
    void put_spare(Block& block) { block.next = std::exchange(spares_, &block); }

    FreeList* lists_ = nullptr;
    Fence* spare_fences_ = nullptr;
    std::uint64_t last_serial_ = 0;
    std::size_t unrecorded_fences_ = 0;
    Block* spares_ = nullptr;
    Slab* slabs_ = nullptr;
    std::size_t idle_bytes_ = 0;
    std::size_t fenced_bytes_ = 0;
    std::size_t longest_run_ = 0;  // of all slabs
    FreeList ready_;
};

}  // namespace mlc::pool
