// UCX treats any address that is not in its cache as host memory. So the whole territory is
// kept in that cache, as memory of unknown type. UCX then asks the driver about each buffer on
// first use, which is also when it sets SYNC_MEMOPS: naming the type for it would skip that, and
// race.
#include "adapter/ucx/events.hpp"

#include <pthread.h>

#include <atomic>

#include "adapter/core_access.hpp"
#include "memlocus.h"

namespace mlc::adapter::ucx {
namespace {

constinit Library ucx;
constinit std::atomic<bool> forwarding_frees{false};
constinit std::atomic<bool> forwarding_allocations{false};
constinit std::atomic<bool> forwarding_territory{false};

Event unknown_memory(const mlc_event_t& event) {
    return {event.base, event.length, ucx.layout.unknown_type};
}

Event new_memory(const mlc_event_t& event) {
    const auto flags = flags_as_managed(ucx.layout, *event.info);
    if (!flags) return unknown_memory(event);
    return {event.base, event.length, kTypeCudaManaged, kUnknownDevice, *flags};
}

// Host memory that was only pinned stays what it was. UCX pins and unpins it under its own locks.
bool concerns_ucx(const mlc_event_t& event) {
    if (event.info != nullptr && event.info->kind == MLC_KIND_HOST) return false;
    return event.info == nullptr || event.info->kind != MLC_KIND_PINNED ||
           (event.info->origin != MLC_ORIGIN_REGISTERED &&
            event.info->origin != MLC_ORIGIN_UNKNOWN);
}

// A block of a slab. What UCX has registered is the slab, and that stays good.
bool is_block(const mlc_event_t& event) {
    return event.info != nullptr && event.info->origin == MLC_ORIGIN_POOL &&
           (event.info->capabilities & MLC_CAP_LEGACY_IPC) != 0 &&
           (event.type & (MLC_EVENT_ALLOC | MLC_EVENT_FREE)) != 0;
}

void dispatch(int type, Event event) { ucx.dispatch(type, &event); }

void forward(const mlc_event_t* event, void* /*arg*/) {
    if (!concerns_ucx(*event) || is_block(*event)) return;
    if (event->info != nullptr) {  // a handler of territory events must not call memlocus
        MLC_ADAPTER_LOG(MLC_LOG_DEBUG, "ucx: forwarding %s %p, %zu bytes",
                        event->type == MLC_EVENT_FREE ? "the free of" : "new memory at",
                        event->base, event->length);
    }
    ucx.enter();
    switch (event->type) {
        case MLC_EVENT_ALLOC: dispatch(kEventAlloc, new_memory(*event)); break;
        case MLC_EVENT_FREE:
            // Only a free clears the registration caches, but it leaves a hole that reads as host.
            dispatch(kEventFree, unknown_memory(*event));
            if (forwarding_allocations) dispatch(kEventAlloc, unknown_memory(*event));
            break;
        case MLC_EVENT_TERRITORY_GAIN: dispatch(kEventAlloc, unknown_memory(*event)); break;
        case MLC_EVENT_TERRITORY_LOSS: dispatch(kEventFree, unknown_memory(*event)); break;
        case MLC_EVENT_REGION_BEGIN: dispatch(kEventAlloc, unknown_memory(*event)); break;
        case MLC_EVENT_REGION_END: break;  // the memory is still there
    }
    ucx.leave();
}

mlc_status_t subscribe(mlc_handler_t handler, void* arg, std::uint32_t events, std::uint32_t flags,
                       mlc_subscription_t& subscription) {
    const mlc_subscription_attr_t attr{sizeof attr, handler, arg, events, flags, 0};
    return mlc_subscribe(&attr, &subscription);
}

void call_handler(const Handler& handler, Event event) {
    ucx.enter();
    handler.callback(kEventAlloc, &event, handler.arg);
    ucx.leave();
}

// For a cache that UCX has just made. Without it, buffers older than MPI_Init would read as host.
void replay(Handler* handler) {
    if ((handler->events & kEventAlloc) == 0) return;
    const auto call_for = [](const mlc_event_t* event, void* arg) {
        call_handler(*static_cast<Handler*>(arg), unknown_memory(*event));
    };
    mlc_subscription_t subscription{};
    if (forwarding_territory && subscribe(call_for, handler, MLC_EVENT_TERRITORY_GAIN,
                                          MLC_SUBSCRIBE_REPLAY, subscription) == MLC_OK) {
        mlc_unsubscribe(subscription);
    } else {
        MLC_ADAPTER_LOG(MLC_LOG_DEBUG,
                        "ucx: cannot replay the territory; marking all memory as unknown");
        call_handler(*handler, {nullptr, std::size_t{1} << 48, ucx.layout.unknown_type});
    }
}

constinit Installer accepting{[](int /*events*/) { return kOk; }, replay, {}};

constinit Installer refusing{
    [](int events) { return (events & kMemoryTypeEvents) != 0 ? kUnsupported : kOk; },
    [](Handler* /*handler*/) {},
    {}};

}  // namespace

bool forward_frees(const Library& library) {
    ucx = library;
    mlc_subscription_t never_ended{};
    if ((state().hooks & MLC_HOOKS_BISTRO) == 0 ||
        subscribe(forward, nullptr, MLC_EVENT_FREE, 0, never_ended) != MLC_OK) {
        return false;
    }
    add_installer(accepting);
    forwarding_frees = true;
    return true;
}

void forward_allocations() {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!forwarding_frees) return;
    pthread_once(&once, [] {
        constexpr std::uint32_t kEvents = MLC_EVENT_ALLOC | MLC_EVENT_REGION_BEGIN |
                                          MLC_EVENT_TERRITORY_GAIN | MLC_EVENT_TERRITORY_LOSS;
        mlc_subscription_t never_ended{};
        MLC_ADAPTER_LOG(MLC_LOG_DEBUG,
                        "ucx: forwarding allocations too, since a handler wants them");
        forwarding_allocations = true;
        forwarding_territory = subscribe(forward, nullptr, kEvents, 0, never_ended) == MLC_OK;
    });
}

void refuse_events() { add_installer(refusing); }

}  // namespace mlc::adapter::ucx
