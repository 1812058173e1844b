// UCX treats any address that is not in its cache as host memory. So the whole territory is
// kept in that cache, as memory of unknown type. UCX then asks the driver about each buffer on
// first use, which is also when it sets SYNC_MEMOPS: naming the type for it would skip that, and
// race.
//
// That is for the memtype cache alone. Any other handler hears what stock's hooks would tell it.
#include "adapter/ucx/events.hpp"

#include <climits>

#include "adapter/core_access.hpp"
#include "adapter/symbols.hpp"
#include "memlocus.h"

namespace mlc::adapter::ucx {
namespace {

enum class Audience : std::uint8_t { Cache, Others };

// As ucm_event_dispatch, but to some of the handlers. Ours is the first, and follows the list's
// head.
void dispatch(const Copy& copy, Audience audience, int type, Event event) {
    const Link& first = copy.first_handler.link;
    const Callback cache = copy.cache_callback.load(std::memory_order_acquire);
    for (const Link* link = first.next; link != first.previous; link = link->next) {
        const auto& handler = *reinterpret_cast<const Handler*>(link);
        const bool is_addressed = (handler.callback == cache) == (audience == Audience::Cache);
        if (is_addressed && (handler.events & type) != 0)
            handler.callback(type, &event, handler.arg);
    }
}

Event unknown_memory(const Copy& copy, const mlc_event_t& event) {
    return {event.base, event.length, copy.layout.unknown_type};
}

Event new_memory(const Copy& copy, const mlc_event_t& event) {
    const auto flags =
        event.info != nullptr ? flags_as_managed(copy.layout, *event.info) : std::nullopt;
    if (!flags) return unknown_memory(copy, event);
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

// Stock has no hook on what pins host memory, or opens another process's.
bool stock_announces(const mlc_info_t& info) {
    if (info.origin == MLC_ORIGIN_PLAIN) return info.kind != MLC_KIND_PINNED;
    return info.origin != MLC_ORIGIN_IPC_IMPORT && info.origin != MLC_ORIGIN_POOL_IMPORT;
}

void forward_allocation(const Copy& copy, const mlc_event_t& event) {
    const Event typed = new_memory(copy, event);
    dispatch(copy, Audience::Cache, kEventAlloc, typed);
    if (!stock_announces(*event.info)) return;
    const bool is_variable = event.info->origin == MLC_ORIGIN_VARIABLE;
    dispatch(copy, Audience::Others, kEventAlloc,
             is_variable ? typed : unknown_memory(copy, event));
}

void forward_free(const Copy& copy, const mlc_event_t& event) {
    Event freed = unknown_memory(copy, event);
    // Unknown is one more type to the cache, and replaces the old one. A hole would read as host.
    dispatch(copy, Audience::Cache, kEventAlloc, freed);
    if (event.info != nullptr && event.info->origin != MLC_ORIGIN_VMM) {
        freed.type = event.info->kind == MLC_KIND_PINNED ? kTypeHost : kTypeCuda;
    }
    dispatch(copy, Audience::Others, kEventFree, freed);
}

void forward(const mlc_event_t* event, void* arg) {
    if (!concerns_ucx(*event) || is_block(*event)) return;
    if (event->info != nullptr) {  // a handler of territory events must not call memlocus
        MLC_ADAPTER_LOG(MLC_LOG_DEBUG, "ucx: forwarding %s %p, %zu bytes",
                        event->type == MLC_EVENT_FREE ? "the free of" : "new memory at",
                        event->base, event->length);
    }
    const Copy& copy = *static_cast<Copy*>(arg);
    copy.enter();
    switch (event->type) {
        case MLC_EVENT_ALLOC: forward_allocation(copy, *event); break;
        case MLC_EVENT_FREE: forward_free(copy, *event); break;
        case MLC_EVENT_TERRITORY_GAIN:
        case MLC_EVENT_REGION_BEGIN:
            dispatch(copy, Audience::Cache, kEventAlloc, new_memory(copy, *event));
            break;
        case MLC_EVENT_TERRITORY_LOSS:
            dispatch(copy, Audience::Cache, kEventFree, unknown_memory(copy, *event));
            break;
        case MLC_EVENT_REGION_END: break;  // the memory is still there
    }
    copy.leave();
}

// The subscription never ends.
bool subscribe(Copy& copy, std::uint32_t events) {
    const mlc_subscription_attr_t attr{sizeof attr, forward, &copy, events, 0, 0};
    mlc_subscription_t subscription{};
    return mlc_subscribe(&attr, &subscription) == MLC_OK;
}

// A handler that has just been added, and wants to hear of what is older.
struct NewHandler {
    void tell(void* base, std::size_t length) const {
        Event event{base, length, copy.layout.unknown_type};
        copy.enter();
        handler.callback(kEventAlloc, &event, handler.arg);
        copy.leave();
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

    const Copy& copy;
    const Handler& handler;
};

void forward_territory(Copy& copy) {
    copy.forwarding_territory = subscribe(
        copy, MLC_EVENT_REGION_BEGIN | MLC_EVENT_TERRITORY_GAIN | MLC_EVENT_TERRITORY_LOSS);
}

// Without it, buffers older than UCX's first lookup would read as host. Stock too answers this
// request with the driver's mappings. The only handler in libucs that makes it is the memtype
// cache.
void replay(Handler* handler) {
    Copy* copy = copy_of(__builtin_return_address(0));
    if (copy == nullptr || (handler->events & kEventAlloc) == 0) return;
    const bool is_cache = library_at(reinterpret_cast<void*>(handler->callback)) == copy->ucs;
    if (is_cache) {
        copy->cache_callback.store(handler->callback, std::memory_order_release);
        run_once(copy->territory_once, forward_territory, *copy);
    }
    NewHandler added{*copy, *handler};
    if ((is_cache && !copy->forwarding_territory) || !added.tell_territory()) {
        MLC_ADAPTER_LOG(MLC_LOG_DEBUG,
                        "ucx: cannot replay the territory; marking all memory as unknown");
        added.tell(nullptr, std::size_t{1} << 48);
    }
}

}  // namespace

bool forward_frees(Copy& copy, Callback others) {
    if ((state().hooks & MLC_HOOKS_BISTRO) == 0) return false;
    copy.first_handler = {{}, others != nullptr ? kMemoryTypeEvents : 0, INT_MIN, others, &copy};
    copy.link_handler(&copy.first_handler);
    if (!subscribe(copy, MLC_EVENT_FREE)) return false;
    copy.installer = {[](int /*events*/) { return kOk; }, replay, {}};
    add_installer(copy, copy.installer);
    return true;
}

void forward_allocations(Copy& copy) {
    if (!copy.forwarding) return;
    const auto begin = [](Copy& it) {
        MLC_ADAPTER_LOG(MLC_LOG_DEBUG,
                        "ucx: forwarding allocations too, since a handler wants them");
        subscribe(it, MLC_EVENT_ALLOC);
    };
    run_once(copy.allocations_once, begin, copy);
}

}  // namespace mlc::adapter::ucx
