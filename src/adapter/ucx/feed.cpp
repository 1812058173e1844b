// UCX takes any address that its cache does not hold for host memory. So the whole territory is
// kept in that cache, as memory of unknown type. UCX then asks the driver about each buffer on
// first use, which is also when it sets SYNC_MEMOPS: naming the type for it would skip that, and
// race.
#include "adapter/ucx/feed.hpp"

#include <pthread.h>

#include "adapter/support.hpp"
#include "adapter/ucx/library.hpp"
#include "memlocus.h"

namespace mlc::adapter::ucx {
namespace {

constinit Library ucx;

Event unknown_memory(const mlc_event_t& event) {
    return {event.base, event.length, ucx.layout.unknown_type};
}

// Stock 1.22 passes variables off as managed, because a network card cannot register them.
Event new_memory(const mlc_event_t& event) {
    if (event.info->origin != MLC_ORIGIN_VARIABLE || !ucx.layout.has_flags) {
        return unknown_memory(event);
    }
    return {event.base, event.length, kTypeCudaManaged, kUnknownDevice, 0};
}

// Host memory that was only pinned stays what it was. UCX pins and unpins it under its own locks.
bool concerns_ucx(const mlc_event_t& event) {
    return event.info == nullptr || event.info->kind != MLC_KIND_PINNED ||
           (event.info->origin != MLC_ORIGIN_REGISTERED &&
            event.info->origin != MLC_ORIGIN_UNKNOWN);
}

void dispatch(int type, Event event) { ucx.dispatch(type, &event); }

void forward(const mlc_event_t* event, void* /*arg*/) {
    if (!concerns_ucx(*event)) return;
    ucx.enter();
    switch (event->type) {
        case MLC_EVENT_ALLOC: dispatch(kEventAlloc, new_memory(*event)); break;
        case MLC_EVENT_FREE:
            // Only a free clears the registration caches, but it leaves a hole that reads as host.
            dispatch(kEventFree, unknown_memory(*event));
            dispatch(kEventAlloc, unknown_memory(*event));
            break;
        case MLC_EVENT_TERRITORY_GAIN: dispatch(kEventAlloc, unknown_memory(*event)); break;
        case MLC_EVENT_TERRITORY_LOSS: dispatch(kEventFree, unknown_memory(*event)); break;
    }
    ucx.leave();
}

mlc_status_t subscribe(mlc_handler_t handler, void* arg, std::uint32_t events, std::uint32_t flags,
                       mlc_subscription_t& subscription) {
    const mlc_subscription_attr_t attr{sizeof attr, handler, arg, events, flags, 0};
    return mlc_subscribe(&attr, &subscription);
}

void tell(const Handler& handler, Event event) {
    ucx.enter();
    handler.callback(kEventAlloc, &event, handler.arg);
    ucx.leave();
}

// For a cache that UCX has just made. Without it, buffers older than MPI_Init would read as host.
void replay(Handler* handler) {
    if ((handler->events & kEventAlloc) == 0) return;
    const auto tell_of = [](const mlc_event_t* event, void* arg) {
        tell(*static_cast<Handler*>(arg), unknown_memory(*event));
    };
    mlc_subscription_t subscription{};
    if (subscribe(tell_of, handler, MLC_EVENT_TERRITORY_GAIN, MLC_SUBSCRIBE_REPLAY, subscription) ==
        MLC_OK) {
        mlc_unsubscribe(subscription);
    } else {
        tell(*handler, {nullptr, std::size_t{1} << 48, ucx.layout.unknown_type});
    }
}

constinit Installer feeding{[](int /*events*/) { return kOk; }, replay, {}};

// UCX answers this refusal by running without the caches that depend on free events, and asks the
// driver each time. Left to itself it would keep them on, unfed.
constinit Installer refusing{
    [](int events) { return (events & kMemoryTypeEvents) != 0 ? kUnsupported : kOk; },
    [](Handler* /*handler*/) {},
    {}};

// At the head, so that a refusal comes before stock's installer has hooked anything.
void enlist(Installer& installer) {
    Link& head = *ucx.installers;
    installer.link = {&head, head.next};
    head.next->previous = &installer.link;
    head.next = &installer.link;
}

void attach_once() {
    mlc_state_t state{};
    state.struct_size = sizeof state;
    mlc_state_get(&state);
    if (!is_enabled("MEMLOCUS_UCX")) {
        return mlc_log(MLC_LOG_INFO, "UCX is left alone: MEMLOCUS_UCX is no");
    }
    if (state.driver_version == 0) {
        return mlc_log(MLC_LOG_INFO, "UCX is left alone: %s", state.reason);
    }
    const std::optional<Library> found = find_library();
    if (!found) return;
    ucx = *found;

    constexpr std::uint32_t kEvents =
        MLC_EVENT_ALLOC | MLC_EVENT_FREE | MLC_EVENT_TERRITORY_GAIN | MLC_EVENT_TERRITORY_LOSS;
    mlc_subscription_t for_ever{};
    if ((state.hooks & MLC_HOOKS_BISTRO) == 0 ||
        subscribe(forward, nullptr, kEvents, 0, for_ever) != MLC_OK) {
        enlist(refusing);
        return mlc_log(MLC_LOG_INFO,
                       "UCX %u.%u runs without its caches: free events are incomplete", ucx.major,
                       ucx.minor);
    }
    enlist(feeding);
    // Claiming the events keeps stock from hooking CUDA, but also every other maker's runtime.
    const bool alone = !serves_other_gpus();
    if (alone) ucx.set_external(kMemoryTypeEvents);
    mlc_log(MLC_LOG_INFO, "feeding UCX %u.%u%s", ucx.major, ucx.minor,
            alone ? "" : ", beside its own hooks");
}

}  // namespace

void attach() {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    start();
    pthread_once(&once, attach_once);
}

}  // namespace mlc::adapter::ucx
