// UCX treats any address that is not in its cache as host memory. So the whole territory is
// kept in that cache, as memory of unknown type. UCX then asks the driver about each buffer on
// first use, which is also when it sets SYNC_MEMOPS: naming the type for it would skip that, and
// race.
//
// That is for the memtype cache alone. Any other handler hears what stock's hooks would tell it.
#include "adapter/ucx/events.hpp"

#include <climits>

#include "base/log.hpp"
#include "cuda/attach.hpp"
#include "hook/interpose/symbols.hpp"
#include "memlocus.h"

namespace mlc::adapter::ucx {
namespace {

enum class Audience : std::uint8_t { Cache, Others };

// As ucm_event_dispatch, but to some of the handlers. Ours is the first, and follows the list's
// head.
void dispatch(const Instance& ucx, Audience audience, int type, Event event) {
    const Link& first = ucx.first_handler.link;
    const Callback cache = ucx.cache_callback.load(std::memory_order_acquire);
    for (const Link* link = first.next; link != first.previous; link = link->next) {
        const auto& handler = *reinterpret_cast<const Handler*>(link);
        const bool is_addressed = (handler.callback == cache) == (audience == Audience::Cache);
        if (is_addressed && (handler.events & type) != 0)
            handler.callback(type, &event, handler.arg);
    }
}

Event unknown_memory(const Instance& ucx, const mlc_event_t& event) {
    return {event.base, event.length, ucx.layout.unknown_type};
}

Event new_memory(const Instance& ucx, const mlc_event_t& event) {
    const auto flags =
        event.info != nullptr ? flags_as_managed(ucx.layout, *event.info) : std::nullopt;
    if (!flags) return unknown_memory(ucx, event);
    return {event.base, event.length, kTypeCudaManaged, kUnknownDevice, *flags};
}

// Host memory that was only pinned stays what it was. UCX pins and unpins it under its own locks.
bool concerns_ucx(const mlc_event_t& event) {
    if (event.info != nullptr && event.info->kind == MLC_KIND_HOST) return false;
    return event.info == nullptr || event.info->kind != MLC_KIND_PINNED ||
           (event.info->origin != MLC_ORIGIN_REGISTERED &&
            event.info->origin != MLC_ORIGIN_UNKNOWN);
}

// Stock has no hook on what pins host memory, or opens another process's.
bool stock_announces(const mlc_info_t& info) {
    if (info.origin == MLC_ORIGIN_PLAIN) return info.kind != MLC_KIND_PINNED;
    return info.origin != MLC_ORIGIN_IPC_IMPORT && info.origin != MLC_ORIGIN_POOL_IMPORT;
}

void forward_allocation(const Instance& ucx, const mlc_event_t& event) {
    const Event typed = new_memory(ucx, event);
    dispatch(ucx, Audience::Cache, kEventAlloc, typed);
    if (!stock_announces(*event.info)) return;
    const bool is_variable = event.info->origin == MLC_ORIGIN_VARIABLE;
    dispatch(ucx, Audience::Others, kEventAlloc, is_variable ? typed : unknown_memory(ucx, event));
}

void forward_free(const Instance& ucx, const mlc_event_t& event) {
    Event freed = unknown_memory(ucx, event);
    // Unknown is one more type to the cache, and replaces the old one. A hole would read as host.
    dispatch(ucx, Audience::Cache, kEventAlloc, freed);
    if (event.info != nullptr && event.info->origin != MLC_ORIGIN_VMM) {
        freed.type = event.info->kind == MLC_KIND_PINNED ? kTypeHost : kTypeCuda;
    }
    dispatch(ucx, Audience::Others, kEventFree, freed);
}

void forward(const mlc_event_t* event, void* arg) {
    if (!concerns_ucx(*event)) return;
    if (event->info != nullptr) {  // a handler of territory events must not call memlocus
        MLC_DEBUG_LOG("ucx: forwarding %s %p, %zu bytes",
                      event->type == MLC_EVENT_FREE ? "the free of" : "new memory at", event->base,
                      event->length);
    }
    const Instance& ucx = *static_cast<Instance*>(arg);
    ucx.enter();
    switch (event->type) {
        case MLC_EVENT_ALLOC: forward_allocation(ucx, *event); break;
        case MLC_EVENT_FREE: forward_free(ucx, *event); break;
        case MLC_EVENT_TERRITORY_GAIN:
        case MLC_EVENT_REGION_BEGIN:
            dispatch(ucx, Audience::Cache, kEventAlloc, new_memory(ucx, *event));
            break;
        case MLC_EVENT_TERRITORY_LOSS:
            dispatch(ucx, Audience::Cache, kEventFree, unknown_memory(ucx, *event));
            break;
        case MLC_EVENT_REGION_END: break;  // the memory is still there
    }
    ucx.leave();
}

// The subscription never ends.
bool subscribe(Instance& ucx, std::uint32_t events) {
    const mlc_subscription_attr_t attr{sizeof attr, forward, &ucx, events, 0, 0};
    mlc_subscription_t subscription{};
    return mlc_subscribe(&attr, &subscription) == MLC_OK;
}

// A handler that has just been added, and wants to hear of what is older.
struct NewHandler {
    void tell(void* base, std::size_t length) const {
        Event event{base, length, ucx.layout.unknown_type};
        ucx.enter();
        handler.callback(kEventAlloc, &event, handler.arg);
        ucx.leave();
    }

    bool tell_territory() {
        const auto on_range = [](const mlc_event_t* event, void* added) {
            static_cast<NewHandler*>(added)->tell(event->base, event->length);
        };
        const mlc_subscription_attr_t attr{
            sizeof attr, on_range, this, MLC_EVENT_TERRITORY_GAIN, MLC_SUBSCRIBE_REPLAY, 0};
        mlc_subscription_t subscription{};
        if (mlc_subscribe(&attr, &subscription) != MLC_OK) return false;
        mlc_unsubscribe(subscription);
        return true;
    }

    const Instance& ucx;
    const Handler& handler;
};

void forward_territory(Instance& ucx) {
    ucx.forwarding_territory = subscribe(
        ucx, MLC_EVENT_REGION_BEGIN | MLC_EVENT_TERRITORY_GAIN | MLC_EVENT_TERRITORY_LOSS);
}

// Without it, buffers older than UCX's first lookup would read as host. Stock too answers this
// request with the driver's mappings. The only handler in libucs that makes it is the memtype
// cache.
void replay(Handler* handler) {
    Instance* ucx = instance_of(__builtin_return_address(0));
    if (ucx == nullptr || (handler->events & kEventAlloc) == 0) return;
    const bool is_cache = hook::library_at(reinterpret_cast<void*>(handler->callback)) == ucx->ucs;
    if (is_cache) {
        ucx->cache_callback.store(handler->callback, std::memory_order_release);
        run_once(ucx->territory_once, forward_territory, *ucx);
    }
    NewHandler added{*ucx, *handler};
    if ((is_cache && !ucx->forwarding_territory) || !added.tell_territory()) {
        MLC_DEBUG_LOG("ucx: cannot replay the territory; marking all memory as unknown");
        added.tell(nullptr, std::size_t{1} << 48);
    }
}

}  // namespace

bool forward_frees(Instance& ucx, Callback others) {
    if ((cuda::state().hooks & MLC_HOOKS_BISTRO) == 0) return false;
    ucx.first_handler = {{}, others != nullptr ? kMemoryTypeEvents : 0, INT_MIN, others, &ucx};
    ucx.link_handler(&ucx.first_handler);
    if (!subscribe(ucx, MLC_EVENT_FREE)) return false;
    ucx.installer = {[](int /*events*/) { return kOk; }, replay, {}};
    add_installer(ucx, ucx.installer);
    return true;
}

void forward_allocations(Instance& ucx) {
    if (!ucx.forwarding) return;
    const auto begin = [](Instance& it) {
        MLC_DEBUG_LOG("ucx: forwarding allocations too, since a handler wants them");
        subscribe(it, MLC_EVENT_ALLOC);
    };
    run_once(ucx.allocations_once, begin, ucx);
}

}  // namespace mlc::adapter::ucx
