// A slab pool's frees, and the fences that say when each has finished.
#include "base/log.hpp"
#include "base/malloc_ptr.hpp"
#include "pool/slab_pool.hpp"
#include "stream/order.hpp"

namespace mlc::pool {
namespace {

using stream::calls;

// Frees that can have no event share one list, and those on other contexts' streams another.
constexpr UniqueId kNoStream = 0;
constexpr UniqueId kForeignStreams = ~UniqueId{0};

UniqueId list_id(const CallerStream& caller) {
    return caller.foreign == nullptr ? caller.id : kForeignStreams;
}

Fence* oldest_recorded(const FreeList& list) {
    Fence* fence = list.stream != kNoStream ? list.oldest : nullptr;
    while (fence != nullptr && fence->state != Fence::State::kRecorded) fence = fence->newer;
    return fence;
}

}  // namespace

bool SlabPool::with_list(const CallerStream& caller, FunctionRef<void(FreeList&)> action) {
    const UniqueId stream = list_id(caller);
    for (MallocPtr<FreeList> created;;) {
        {
            const Lock lock(mutex);
            FreeList* list = heap.claim_list(stream);
            if (list == nullptr && created) {
                list = created.release();
                list->stream = stream;
                heap.add_list(*list);
            }
            if (list != nullptr) {
                list->blocking = caller.blocking;
                action(*list);
                return true;
            }
        }
        created.reset(malloc_object<FreeList>());
        if (!created) return false;
    }
}

void SlabPool::add_stream(const CallerStream& caller) {
    with_list(caller, [](FreeList&) {});
}

Fence* SlabPool::begin_fence(const CallerStream& caller, Block* block) {
    for (MallocPtr<Fence> created;;) {
        Fence* fence = nullptr;
        const bool listed = with_list(caller, [&](FreeList& list) MLC_REQUIRES(mutex) {
            fence = created ? created.release() : heap.take_spare_fence();
            if (fence != nullptr) heap.begin_fence(*fence, list, block);
        });
        if (!listed || fence != nullptr) return fence;
        created.reset(malloc_object<Fence>());
        if (!created) return nullptr;
    }
}

bool SlabPool::record_fence(Fence& fence, const CallerStream& caller, Block* block) {
    const auto has_event = [&] {
        return fence.event != nullptr ||
               calls().create_event(&fence.event, cuda::kEventDisableTiming) == kSuccess;
    };
    const bool recorded =
        caller.id != kNoStream && has_event() && stream::record(caller, fence.event);
    const Lock lock(mutex);
    fence.stream = caller.id;
    fence.moment = stream::current_moment();
    heap.set_state(fence, recorded);
    if (!recorded && block == nullptr) heap.finish(fence);
    heap.stop_using(fence);
    return block != nullptr && drop_reference(*block);
}

bool SlabPool::try_free(Block& block, const CallerStream& caller, bool& idle) {
    if (caller.id == kNoStream) return false;
    Fence* fence = nullptr;
    {
        const Lock lock(mutex);
        FreeList* own = heap.list_of(caller.id);
        fence = own != nullptr ? heap.take_spare_fence() : nullptr;
        if (fence == nullptr) return false;
        heap.begin_fence(*fence, *own, &block);
    }
    idle = record_fence(*fence, caller, &block);
    return true;
}

bool SlabPool::free(Block& block, const CallerStream& caller) {
    if (caller.capturing) {
        MLC_TRACE_LOG("slab pool: %p is freed in a capture", pointer_to(block.base));
        // Work from before the capture cannot have used a block that the capture allocated.
        const bool only_captured = stream::is_watched_and_open(block.capture);
        share_with_graph(block, caller);
        if (only_captured) return free_finished(block);
    }
    if (caller.id != kNoStream) poll_fences();  // which makes spares
    // Without memory for a fence the block is lost, which is safe.
    Fence* fence = begin_fence(caller, &block);
    return fence != nullptr && record_fence(*fence, caller, &block);
}

bool SlabPool::free_finished(Block& block) {
    const Lock lock(mutex);
    return drop_reference(block);
}

// It polls seldom: each synchronisation lets all of CUDA's pools shrink to their thresholds.
void SlabPool::note_free(const CallerStream& caller) {
    constexpr std::uint64_t kFreesPerPoll = 256;
    Fence* fence = begin_fence(caller, nullptr);
    if (fence == nullptr) return;
    const bool polls = fence->serial % kFreesPerPoll == 0;
    record_fence(*fence, caller, nullptr);
    if (polls) poll_fences();
}

// Lists are never freed, but change places whenever the lock is released. So the streams take turns
// by the age of their oldest fences. Each is left at its first event that has not been reached.
bool SlabPool::poll_fences() {
    bool all = true;
    std::uint64_t polled = 0;
    std::uint64_t last = 0;
    bool of_driver = false;
    for (Fence* fence = nullptr;;) {
        const bool reached = fence != nullptr && calls().query_event(fence->event) == kSuccess;
        // The driver counts a free as finished after a synchronisation, but not after a query.
        if (reached && of_driver) calls().synchronize_event(fence->event);
        const Lock lock(mutex);
        if (fence == nullptr) {
            last = heap.last_serial();
        } else {
            all = all && reached;
            if (reached) heap.finish(*fence);
            heap.stop_using(*std::exchange(fence, nullptr));
        }
        for (const FreeList* list = heap.lists(); list != nullptr; list = list->next) {
            Fence* first = oldest_recorded(*list);
            if (first == nullptr || first->serial <= polled || first->serial > last) continue;
            if (fence == nullptr || first->serial < fence->serial) fence = first;
        }
        if (fence == nullptr) return all;
        polled = fence->serial;
        of_driver = fence->block == nullptr;
        ++fence->users;
    }
}

}  // namespace mlc::pool
