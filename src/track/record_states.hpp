// Every change to a record's state.
#pragma once

#include "track/groups.hpp"
#include "track/in_flight.hpp"

namespace mlc::track {

bool is_edge(State from, State to);
const char* name_of(State state);

// Whether an answer from the driver may become a record: a hook will see the allocation end.
inline bool can_be_recorded(const Allocation& allocation) {
    return (allocation.capabilities & MLC_CAP_CACHEABLE) != 0 &&
           cache::kMappable.contains(allocation.range);
}

// A live record. No other may overlap it. Null when memory runs out.
Record* insert_record(const Allocation& allocation, Owner owner = {}) MLC_REQUIRES(state_lock);

// Adds what a hook knows to a record that a lookup made first.
void update_record(Record& record, const Allocation& allocation, Owner owner)
    MLC_REQUIRES(state_lock);

// The one function that changes a state. It moves the record to the right list, and shows or hides
// it. `holder` is given for the held states, and only for them. kRemoved destroys the record.
void set_state(Record& record, State state, Call* holder = nullptr) MLC_REQUIRES(state_lock);

// The driver no longer has this allocation. Its regions expire, and the record becomes stale, or is
// removed if its free has been announced. The events stay with the thread that is freeing the
// memory; where there is none, they become `finder`'s.
void mark_gone(Record& record, Call& finder) MLC_REQUIRES(state_lock);

}  // namespace mlc::track
