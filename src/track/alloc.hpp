// How records begin. The rule is to publish after the driver gives the memory, and to retract
// before it takes the memory back (free.hpp).
#pragma once

#include "track/backend.hpp"
#include "track/groups.hpp"

namespace mlc::track {

// What a hook saw of an allocation that has just succeeded.
struct AllocInfo {
    Range range;  // as the call gave it; the driver is asked for the true bounds
    mlc_origin_t origin;
    Owner owner = {};
    // A capturing stream gives graph memory in place of a pool's. That gets no lazy record, or a
    // replay could describe it while a graph frees it.
    bool may_be_captured = false;
};

// Records it and raises its event. An allocation that is known already is not announced twice.
void note_allocation(const AllocInfo& info) MLC_EXCLUDES(state_lock);

// Makes the record at an address match the driver, and returns what the driver said. It raises no
// allocation event. Only for the thread that is about to free the memory: it takes no turn.
Allocation refresh(Address address) MLC_EXCLUDES(state_lock);

// The same for any thread, and also for memory whose end no hook will see. The caller must remove
// such a record again.
Allocation insert_for_region(Address address, Hint hint = {}) MLC_EXCLUDES(state_lock);

// Adds the origin from `known` if that is the same allocation: only the hook that made the record
// could tell it.
Allocation with_known_origin(Allocation found, const Allocation& known);

// Records what a Query found, unless another record is in the way. It raises no event. Failing is
// harmless: the driver will be asked again.
Record* try_insert(const Allocation& found) MLC_REQUIRES(state_lock);

}  // namespace mlc::track
