// How records begin: from a hook, or from a lookup that had to ask the driver.
//
// The rule is to publish after the driver gives, and to retract before it takes back (ending.hpp).
#pragma once

#include "cache/records.hpp"
#include "cuda/abi.hpp"
#include "cuda/describe.hpp"
#include "event/subscriptions.hpp"

namespace mlc::cuda {

// What a hook saw of an allocation that has just succeeded.
struct Birth {
    Range range;  // as the call told it; the driver is asked for the true bounds
    mlc_origin_t origin;
    Handle owner = nullptr;
};

// Records it and raises its event. An allocation that is known already is not announced twice.
void began(const Birth& birth) MLC_EXCLUDES(state_lock);

// Makes the record at an address match the driver, raising no allocation event. Only for a caller
// who knows that nobody else is freeing it. Returns what the driver said.
cache::Allocation learn(Address address) MLC_EXCLUDES(state_lock);

// The same, also for memory whose end no hook will see. The caller must see to that.
cache::Allocation adopt(Address address, Hint hint = {}) MLC_EXCLUDES(state_lock);

// Asks the driver, and keeps the answer if that is safe. It raises no event: lookups are made under
// the locks that handlers take.
cache::Allocation consult(Address address) MLC_EXCLUDES(state_lock);

// Turns every sketch into a record, releasing the lock on the way. No new sketch is made while
// `listener` wants allocations; if it leaves, this stops.
void record_sketches(const event::Newcomer& listener) MLC_REQUIRES(state_lock);

// Drops a record whose allocation is found to be gone. If that is news, it is raised as a late
// free, for which the lock is released.
void bury(cache::Record& record) MLC_REQUIRES(state_lock);

}  // namespace mlc::cuda
