// The last step of every call in flight: it settles each record that the call holds, and raises the
// events that are due, on the call's own thread.
#pragma once

#include "track/in_flight.hpp"

namespace mlc::track {

// What became of the records that the call was freeing.
enum class Outcome {
    kFreed,
    kQueued,  // in stream order: only pool memory is gone at once
    kFailed,  // the allocations are announced again
};

void finish_call(Call& call, Outcome outcome = Outcome::kFreed) MLC_EXCLUDES(state_lock);

// Makes `call` the holder of all that is unclaimed.
void claim_unclaimed(Call& call) MLC_REQUIRES(state_lock);

// Raises the late frees that are unclaimed, if this thread caused them.
void flush_pending_events() MLC_EXCLUDES(state_lock);

// In the child of a fork, where the calls that other threads were making will never finish.
void abandon_calls_of_other_threads() MLC_REQUIRES(state_lock);

}  // namespace mlc::track
