#include "adapter/ucx/clients.hpp"

#include <cstdlib>
#include <new>
#include <utility>

#include "adapter/core_access.hpp"
#include "adapter/ucx/lookups.hpp"

namespace mlc::adapter::ucx {

// An event that came before UCX had a cache. A handler cannot make the cache, which takes the lock
// that handlers run under, so the event waits for the next call.
struct ClientEvent {
    int type;
    MemoryInfo entry;
    ClientEvent* next;
};

namespace {

void note_client_entries(Copy& copy) {
    if (!copy.has_client_entries.exchange(true)) ++doubts_about_host_memory;
}

void apply(const Copy& copy, int event_type, const MemoryInfo& entry) {
    if (!copy.has_cache()) return;  // it was refused
    if (event_type == kEventFree) return copy.remove(entry.base, entry.length);
    copy.update(entry.base, entry.length, entry.type, entry.device, entry.flags);
}

void bring_cache_up_to_date(Copy& copy) {
    MemoryInfo unused{};
    if (!copy.has_cache()) copy.lookup(nullptr, 1, &unused);  // makes it
    if (copy.client_events.load() == nullptr) return;

    ClientEvent* oldest = nullptr;
    for (ClientEvent* event = copy.client_events.exchange(nullptr); event != nullptr;) {
        oldest = std::exchange(event, std::exchange(event->next, oldest));
    }
    while (oldest != nullptr) {
        apply(copy, oldest->type, oldest->entry);
        std::free(std::exchange(oldest, oldest->next));
    }
}

}  // namespace

void hear_client_event(int event_type, Event* event, void* arg) {
    Copy& copy = *static_cast<Copy*>(arg);
    // Stock has no cache before its first lookup, and so loses such an event too.
    if (!copy.has_looked_up) return;
    forget_type(copy, event->address);
    if (event_type == kEventAlloc) note_client_entries(copy);
    if (!copy.has_client_entries) return;
    if (copy.has_cache() && copy.client_events.load() == nullptr) return;  // it hears for itself

    void* memory = std::malloc(sizeof(ClientEvent));
    if (memory == nullptr) return;
    const std::uint8_t flags = copy.layout.has_flags ? event->flags : 0;
    const std::uint8_t device = copy.layout.has_flags ? event->device : kUnknownDevice;
    auto* waiting = new (memory)
        ClientEvent{event_type, {event->type, device, event->address, event->size, flags}, nullptr};
    while (!copy.client_events.compare_exchange_weak(waiting->next, waiting)) {
    }
}

void update_for_client(Copy& copy, const MemoryInfo& entry) {
    MLC_ADAPTER_LOG(MLC_LOG_DEBUG,
                    "ucx: %p is said to be of memory type %d, which is not CUDA's view; it goes in "
                    "UCX's own cache",
                    entry.base, entry.type);
    forget_type(copy, entry.base);
    bring_cache_up_to_date(copy);
    apply(copy, kEventAlloc, entry);
    note_client_entries(copy);
}

void remove_for_client(Copy& copy, const void* address, std::size_t size) {
    forget_type(copy, address);
    if (copy.has_client_entries) bring_cache_up_to_date(copy);
    if (copy.has_cache()) copy.remove(address, size);
}

Status add_client_entries(Copy& copy, const void* address, std::size_t size, Status status,
                          MemoryInfo& answer) {
    if (status == kOk && answer.type != copy.layout.unknown_type) return status;
    bring_cache_up_to_date(copy);
    MemoryInfo theirs{};
    // A client may have removed GPU memory from that cache, which does not make it host memory.
    if (copy.lookup(address, size, &theirs) != kOk) return status;
    write_answer(copy.layout, theirs, answer);
    return kOk;
}

}  // namespace mlc::adapter::ucx
