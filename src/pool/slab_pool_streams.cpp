// A slab pool's free lists: one for each stream that has used it lately.
#include "base/malloc_ptr.hpp"
#include "pool/slab_pool.hpp"

namespace mlc::pool {
namespace {

// More are kept only while their streams are busy.
constexpr std::size_t kMostLists = 64;

bool is_pending(const StreamFreeList& list) { return list.last_ticket > list.stream->reached(); }

}  // namespace

StreamFreeList* SlabPool::pin_list(const CallerStream& caller) {
    bool crowded = false;
    {
        const Lock lock(mutex);
        if (StreamFreeList* list = own_list(caller)) {
            ++list->pins;
            return list;
        }
        crowded = list_count_ >= kMostLists;
    }
    // Two go for the one that comes, so that a surplus shrinks.
    for (int turn = 0; crowded && turn < 2; ++turn) retire_oldest_list();

    MallocPtr<StreamFreeList> created(malloc_object<StreamFreeList>());
    stream::TrackedStream* stream = created ? stream::TrackedStream::acquire(caller) : nullptr;
    if (stream == nullptr) return nullptr;
    StreamFreeList* list = nullptr;
    {
        const Lock lock(mutex);
        list = heap_.free_lists();
        while (list != nullptr && list->stream != stream) list = list->next;
        if (list == nullptr) {
            list = created.release();
            list->id = stream->id();
            list->stream = std::exchange(stream, nullptr);
            heap_.add_free_list(*list);
            ++list_count_;
        }
        ++list->pins;
    }
    if (stream != nullptr) stream->release();
    return list;
}

// One that is still needed goes to the front instead.
void SlabPool::retire_oldest_list() {
    StreamFreeList* oldest = nullptr;
    Ticket ticket = 0;
    {
        const Lock lock(mutex);
        for (StreamFreeList* list = heap_.free_lists(); list != nullptr; list = list->next) {
            if (list->pins == 0) oldest = list;
        }
        if (oldest == nullptr || list_count_ < kMostLists) return;
        ++oldest->pins;
        ticket = oldest->last_ticket;
    }
    oldest->stream->poll(ticket);
    {
        const Lock lock(mutex);
        heap_.flush_deferred();
        heap_.unlink_free_list(*oldest);
        const bool needed = is_pending(*oldest) &&
                            (!oldest->empty() || oldest->stream->can_wait_for(oldest->last_ticket));
        if (--oldest->pins != 0 || needed) return heap_.add_free_list(*oldest);
        heap_.share_blocks_of(*oldest);
        --list_count_;
    }
    oldest->stream->release();
    std::free(oldest);
}

void SlabPool::add_stream(const CallerStream& caller) {
    StreamFreeList* list = caller.capturing ? nullptr : pin_list(caller);
    const Lock lock(mutex);
    if (list != nullptr) --list->pins;
}

void SlabPool::note_work(const CallerStream& caller) {
    StreamFreeList* list = caller.capturing ? nullptr : pin_list(caller);
    if (list == nullptr) return;
    const Ticket ticket = list->stream->mark();
    const Lock lock(mutex);
    list->last_ticket = std::max(list->last_ticket, ticket);
    --list->pins;
}

// The lists may be reordered whenever the lock is released, so each is stamped when it is visited.
// Rounds on other threads stamp them too, so the turns are limited.
void SlabPool::for_each_pending_stream(FunctionRef<void(stream::TrackedStream&, Ticket)> action) {
    std::uint64_t round = 0;
    std::size_t turns = 0;
    for (StreamFreeList* list = nullptr;;) {
        Ticket ticket = 0;
        {
            const Lock lock(mutex);
            if (list != nullptr) {
                --list->pins;
            } else {
                round = ++visits_;
                turns = 2 * list_count_;
            }
            list = turns-- != 0 ? heap_.free_lists() : nullptr;
            while (list != nullptr && (list->last_visit == round || !is_pending(*list))) {
                list = list->next;
            }
            if (list == nullptr) return;
            list->last_visit = round;
            ++list->pins;
            ticket = list->last_ticket;
        }
        action(*list->stream, ticket);
    }
}

void SlabPool::poll_streams() {
    for_each_pending_stream(
        [](stream::TrackedStream& stream, Ticket ticket) { stream.poll(ticket); });
}

Result SlabPool::wait_for_streams() {
    Result result = kSuccess;
    for_each_pending_stream([&](stream::TrackedStream& stream, Ticket ticket) {
        if (result == kSuccess) result = stream.wait(ticket);
    });
    return result;
}

}  // namespace mlc::pool
