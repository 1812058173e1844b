// Calls that name the memory which they free.
//
// Each goes through the same three steps. The free is announced, and the record stops answering.
// The driver is called. Then finish_call removes the record, or revives it if the call failed.
//
// The record stays in the map meanwhile, so that no lookup puts a fresh one in its place, which
// would outlive the buffer. The driver may give the address to another thread before the call
// returns, and that thread's allocation then removes the record.
#pragma once

#include "base/function_ref.hpp"
#include "track/finish_call.hpp"
#include "track/pending_event.hpp"

namespace mlc::track {

// Makes the hooked call itself, and says whether it succeeded.
using Forward = FunctionRef<bool()>;

// The allocation that starts at `base`, whether or not it has a record.
void free_allocation(Address base, Outcome on_success, Forward forward) MLC_EXCLUDES(state_lock);

// Every VMM mapping within `range`, whether or not it has a record.
void free_mappings(Range range, Forward forward) MLC_EXCLUDES(state_lock);

// The first step, for one record.
void begin_free(Call& call, Record& record, PendingEvent& event) MLC_REQUIRES(state_lock);

}  // namespace mlc::track
