// Handlers by priority.
//
// An event is raised in two steps. Its audience is chosen under the lock, together with the change
// to the cache that it reports, so that each subscription learns of an allocation exactly once:
// from the event or from its replay. The handlers are then called with the lock released.
#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "base/state_lock.hpp"
#include "memlocus.h"

namespace mlc::event {

// A set of subscriptions, one bit for each slot.
using Members = std::uint64_t;

struct Audience {
    Members members = 0;
    std::uint64_t newest = 0;  // a later subscription in the same slot is no member

    explicit operator bool() const { return members != 0; }
};

struct Event {
    mlc_event_type_t type;
    std::uint32_t flags;
    Range range;
    const mlc_info_t* info;
};

// Those who want events of this type, other than those in `except`.
Audience audience_for(mlc_event_type_t type, Members except = 0) MLC_REQUIRES(state_lock);

// All but those that are kept to the end.
Audience everyone() MLC_EXCLUDES(state_lock);

// For a subscription of the library's own, which the last mlc_finalize must not end.
void keep_to_the_end(mlc_subscription_t handle) MLC_EXCLUDES(state_lock);

// The same for the end of something whose `beginning` has been `told` to some. A subscription whose
// replay has yet to reach it hears of neither.
Audience audience_for_end(mlc_event_type_t type, mlc_event_type_t beginning, Members told)
    MLC_REQUIRES(state_lock);

void raise(Audience audience, const Event& event) MLC_EXCLUDES(state_lock);

// Whether the calling thread is inside a handler.
bool inside_handler() MLC_REQUIRES(state_lock);

// One subscription, while it is being made.
class NewSubscription {
  public:
    // Takes a slot, if there is one. Events reach the handler from now on.
    explicit NewSubscription(const mlc_subscription_attr_t& attr) MLC_REQUIRES(state_lock);

    bool has_slot() const { return static_cast<bool>(audience_); }
    mlc_subscription_t handle() const;
    Audience audience() const { return audience_; }
    bool still_wants(mlc_event_type_t type) const MLC_REQUIRES(state_lock);

    // What is at `base` is about to be replayed: its end must wait until that is done.
    void hold_back_end(Address base) const MLC_REQUIRES(state_lock);
    void finish_replay() const MLC_REQUIRES(state_lock);

  private:
    Audience audience_;
};

// False for a stale handle.
bool unsubscribe(mlc_subscription_t handle) MLC_EXCLUDES(state_lock);
void unsubscribe(Audience audience) MLC_EXCLUDES(state_lock);

// In the child of a fork: the calls that other threads were making will never return.
void forget_other_threads() MLC_REQUIRES(state_lock);

}  // namespace mlc::event
