#include "event/subscriptions.hpp"

#include <pthread.h>

#include <array>
#include <bit>
#include <tuple>
#include <utility>

#include "base/handle.hpp"
#include "base/log.hpp"
#include "base/os.hpp"
#include "event/call_handler.hpp"

namespace mlc::event {
namespace {

constexpr unsigned kSlots = MLC_MAX_SUBSCRIPTIONS;
constexpr unsigned kEventTypes = 8;

struct Subscription {
    std::uint64_t serial = 0;  // 0: the slot is free
    mlc_handler_t handler = nullptr;
    void* arg = nullptr;
    int priority = 0;
    pthread_t replayer{};
    Address being_replayed = 0;
};

// A handler call in progress. It lives on its thread's stack.
struct HandlerCall {
    std::uint64_t serial = 0;
    pthread_t thread = pthread_self();
    bool waiting = false;  // its handler is itself inside unsubscribe
    HandlerCall* next = nullptr;

    bool is_ours() const { return pthread_equal(thread, pthread_self()) != 0; }
};

constinit std::array<Subscription, kSlots> slots MLC_GUARDED_BY(state_lock);
constinit std::array<Members, kEventTypes> interested MLC_GUARDED_BY(state_lock){};
constinit Members unfinished_replays MLC_GUARDED_BY(state_lock) = 0;
constinit Members kept_to_the_end MLC_GUARDED_BY(state_lock) = 0;
constinit std::uint64_t newest_serial MLC_GUARDED_BY(state_lock) = 0;
constinit HandlerCall* calls MLC_GUARDED_BY(state_lock) = nullptr;

constexpr Members member(unsigned slot) { return Members{1} << slot; }
constexpr unsigned lowest(Members members) { return std::countr_zero(members); }

mlc_subscription_t handle_of(unsigned slot, std::uint64_t serial) {
    return {make_handle(HandleType::kSubscription, serial * kSlots + slot)};
}

template <class Predicate>
void remove_calls(const Predicate& predicate) MLC_REQUIRES(state_lock) {
    for (HandlerCall** link = &calls; *link != nullptr;) {
        if (predicate(**link)) {
            *link = (*link)->next;
        } else {
            link = &(*link)->next;
        }
    }
}

template <class Predicate>
bool any_call(const Predicate& predicate) MLC_REQUIRES(state_lock) {
    for (const HandlerCall* call = calls; call != nullptr; call = call->next) {
        if (predicate(*call)) return true;
    }
    return false;
}

void mark_our_calls_waiting(bool waiting) MLC_REQUIRES(state_lock) {
    for (HandlerCall* call = calls; call != nullptr; call = call->next) {
        if (call->is_ours()) call->waiting = waiting;
    }
}

// The member whose turn it is, or kSlots.
unsigned first_in_line(Audience audience) MLC_REQUIRES(state_lock) {
    unsigned first = kSlots;
    for (Members rest = audience.members; rest != 0; rest &= rest - 1) {
        const Subscription& candidate = slots[lowest(rest)];
        if (candidate.serial == 0 || candidate.serial > audience.newest) continue;
        if (first == kSlots || std::tie(candidate.priority, candidate.serial) <
                                   std::tie(slots[first].priority, slots[first].serial)) {
            first = lowest(rest);
        }
    }
    return first;
}

bool would_overtake_replay(const Subscription& subscription, const Event& event) {
    return (event.type == MLC_EVENT_FREE || event.type == MLC_EVENT_REGION_END) &&
           subscription.being_replayed == event.range.begin &&
           pthread_equal(subscription.replayer, pthread_self()) == 0;
}

void remove_subscription(unsigned slot) MLC_REQUIRES(state_lock) {
    slots[slot] = {};
    for (Members& members : interested) members &= ~member(slot);
    unfinished_replays &= ~member(slot);
}

// Two handlers that end each other must not wait for each other. A call that is waiting here has
// been entered, so passing it over still means that the handler is never called again.
void wait_for_calls_of(std::uint64_t serial) MLC_EXCLUDES(state_lock) {
    for (;; os::pause()) {
        const Lock lock(state_lock);
        const bool from_handler = inside_handler();
        mark_our_calls_waiting(true);
        if (!any_call([&](const HandlerCall& call) {
                return call.serial == serial && !(from_handler && call.waiting);
            })) {
            return mark_our_calls_waiting(false);
        }
    }
}

[[gnu::cold]] void log_event(const Event& event, std::uint64_t serial) {
    constexpr const char* kNames[] = {"alloc",          "free",         "territory-gain",
                                      "territory-loss", "region-begin", "region-end"};
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): every event has a type
    const char* const name = kNames[lowest(event.type)];
    log(MLC_LOG_DEBUG, "event %s%s%s %p+%zu, to subscription %lu",
        (event.flags & MLC_EVENT_FLAG_REPLAYED) != 0 ? "replayed " : "",
        (event.flags & MLC_EVENT_FLAG_LATE) != 0 ? "late " : "", name,
        pointer_to(event.range.begin), event.range.length(), serial);
}

}  // namespace

Audience audience_for(mlc_event_type_t type, Members except) {
    return {interested[lowest(type)] & ~except, newest_serial};
}

Audience everyone() {
    const Lock lock(state_lock);
    return {~kept_to_the_end, newest_serial};
}

void keep_to_the_end(mlc_subscription_t handle) {
    const auto payload = handle_payload(HandleType::kSubscription, handle.value);
    const Lock lock(state_lock);
    if (payload) kept_to_the_end |= member(*payload % kSlots);
}

Audience audience_for_end(mlc_event_type_t type, mlc_event_type_t beginning, Members told) {
    return audience_for(type, unfinished_replays & interested[lowest(beginning)] & ~told);
}

bool inside_handler() {
    return any_call([](const HandlerCall& call) { return call.is_ours(); });
}

void raise(Audience audience, const Event& event) {
    if (!audience) return;
    const os::KeepErrno keep_errno;
    for (HandlerCall call;;) {
        Subscription subscription;
        unsigned slot = 0;
        {
            const Lock lock(state_lock);
            if (std::exchange(call.serial, 0) != 0) {
                remove_calls([&](const HandlerCall& other) { return &other == &call; });
            }
            slot = first_in_line(audience);
            if (slot == kSlots) return;
            subscription = slots[slot];
            if (!would_overtake_replay(subscription, event)) {
                call.serial = subscription.serial;
                call.next = std::exchange(calls, &call);
            }
        }
        if (call.serial == 0) {
            os::pause();
            continue;
        }
        audience.members &= ~member(slot);
        if (is_logged(MLC_LOG_DEBUG)) log_event(event, subscription.serial);
        call_handler(subscription.handler,
                     {sizeof(mlc_event_t), event.type, event.flags, pointer_to(event.range.begin),
                      event.range.length(), event.info, handle_of(slot, subscription.serial)},
                     subscription.arg);
    }
}

NewSubscription::NewSubscription(const mlc_subscription_attr_t& attr) {
    unsigned slot = 0;
    while (slot < kSlots && slots[slot].serial != 0) ++slot;
    if (slot == kSlots) return;
    slots[slot] = {++newest_serial, attr.handler, attr.arg, attr.priority, pthread_self()};
    for (Members types = attr.events; types != 0; types &= types - 1) {
        interested[lowest(types)] |= member(slot);
    }
    if ((attr.flags & MLC_SUBSCRIBE_REPLAY) != 0) unfinished_replays |= member(slot);
    audience_ = {member(slot), newest_serial};
}

mlc_subscription_t NewSubscription::handle() const {
    return handle_of(lowest(audience_.members), audience_.newest);
}

bool NewSubscription::still_wants(mlc_event_type_t type) const {
    return first_in_line(audience_) != kSlots &&
           (interested[lowest(type)] & audience_.members) != 0;
}

void NewSubscription::hold_back_end(Address base) const {
    if (const unsigned slot = first_in_line(audience_); slot != kSlots) {
        slots[slot].being_replayed = base;
    }
}

void NewSubscription::finish_replay() const {
    if (first_in_line(audience_) != kSlots) unfinished_replays &= ~audience_.members;
}

bool unsubscribe(mlc_subscription_t handle) {
    const auto payload = handle_payload(HandleType::kSubscription, handle.value);
    if (!payload) return false;
    const unsigned slot = *payload % kSlots;
    const std::uint64_t serial = *payload / kSlots;
    {
        const Lock lock(state_lock);
        if (serial == 0 || slots[slot].serial != serial) return false;
        remove_subscription(slot);
    }
    wait_for_calls_of(serial);
    return true;
}

void unsubscribe(Audience audience) {
    for (;;) {
        std::uint64_t serial = 0;
        {
            const Lock lock(state_lock);
            const unsigned slot = first_in_line(audience);
            if (slot == kSlots) return;
            serial = slots[slot].serial;
            remove_subscription(slot);
        }
        wait_for_calls_of(serial);
    }
}

void forget_other_threads() {
    remove_calls([](const HandlerCall& call) { return !call.is_ours(); });
    for (Subscription& subscription : slots) subscription.being_replayed = 0;
}

}  // namespace mlc::event
