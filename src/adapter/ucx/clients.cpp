#include "adapter/ucx/clients.hpp"

#include <cstdlib>
#include <new>
#include <utility>

#include "adapter/ucx/lookups.hpp"
#include "base/log.hpp"

namespace mlc::adapter::ucx {

// An event that came before UCX had a cache. A handler cannot make the cache, which takes the lock
// that handlers run under, so the event waits for the next call.
struct ClientEvent {
    int type;
    MemoryInfo entry;
    ClientEvent* next;
};

namespace {

void note_client_entries(Instance& ucx) {
    if (!ucx.has_client_entries.exchange(true)) ++reasons_to_ask_instance;
}

void apply(const Instance& ucx, int event_type, const MemoryInfo& entry) {
    if (!ucx.has_cache()) return;  // it was refused
    if (event_type == kEventFree) return ucx.remove(entry.base, entry.length);
    ucx.update(entry.base, entry.length, entry.type, entry.device, entry.flags);
}

void bring_cache_up_to_date(Instance& ucx) {
    MemoryInfo unused{};
    if (!ucx.has_cache()) ucx.lookup(nullptr, 1, &unused);  // makes it
    if (ucx.client_events.load() == nullptr) return;

    ClientEvent* oldest = nullptr;
    for (ClientEvent* event = ucx.client_events.exchange(nullptr); event != nullptr;) {
        oldest = std::exchange(event, std::exchange(event->next, oldest));
    }
    while (oldest != nullptr) {
        apply(ucx, oldest->type, oldest->entry);
        std::free(std::exchange(oldest, oldest->next));
    }
}

}  // namespace

void hear_client_event(int event_type, Event* event, void* arg) {
    Instance& ucx = *static_cast<Instance*>(arg);
    // While stock has no cache, it loses such an event too.
    if (!ucx.has_looked_up && !ucx.has_cache()) return;
    forget_type(ucx, event->address);
    if (event_type == kEventAlloc) note_client_entries(ucx);
    if (!ucx.has_client_entries) return;
    if (ucx.has_cache() && ucx.client_events.load() == nullptr) return;  // it hears for itself

    void* memory = std::malloc(sizeof(ClientEvent));
    if (memory == nullptr) return;
    const std::uint8_t flags = ucx.layout.has_flags ? event->flags : 0;
    const std::uint8_t device = ucx.layout.has_flags ? event->device : kUnknownDevice;
    auto* waiting = new (memory)
        ClientEvent{event_type, {event->type, device, event->address, event->size, flags}, nullptr};
    while (!ucx.client_events.compare_exchange_weak(waiting->next, waiting)) {
    }
}

void update_for_client(Instance& ucx, const MemoryInfo& entry) {
    MLC_DEBUG_LOG(
        "ucx: %p is said to be of memory type %d, which is not CUDA's view; it goes in "
        "UCX's own cache",
        entry.base, entry.type);
    forget_type(ucx, entry.base);
    bring_cache_up_to_date(ucx);
    apply(ucx, kEventAlloc, entry);
    note_client_entries(ucx);
}

void remove_for_client(Instance& ucx, const void* address, std::size_t size) {
    forget_type(ucx, address);
    if (ucx.has_client_entries) bring_cache_up_to_date(ucx);
    if (ucx.has_cache()) ucx.remove(address, size);
}

Status add_client_entries(Instance& ucx, const void* address, std::size_t size, Status status,
                          MemoryInfo& answer) {
    if (status == kOk && answer.type != ucx.layout.unknown_type) return status;
    bring_cache_up_to_date(ucx);
    MemoryInfo theirs{};
    // A client may have removed GPU memory from that cache, which does not make it host memory.
    if (ucx.lookup(address, size, &theirs) != kOk) return status;
    write_answer(ucx.layout, theirs, answer);
    return kOk;
}

}  // namespace mlc::adapter::ucx
