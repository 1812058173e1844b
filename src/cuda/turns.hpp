// Keeps our questions about an allocation apart from its free.
//
// The driver does not. Version 580 finds the allocation under its lock and describes it after
// letting go, so a query that overlaps the free reads freed memory, and can crash. A program is
// unlikely to ask about what it is freeing; but we also ask on our own account, about any thread's
// buffers, and a lookup may race with anything.
//
// So such calls queue, and each waits for the earlier ones that it clashes with. Calls about
// different allocations do not clash, and neither do two questions or two frees.
#pragma once

#include "base/function_ref.hpp"
#include "base/range.hpp"
#include "base/state_lock.hpp"

namespace mlc::cuda {

enum class Errand {
    kLookUp,    // a question from the program, about memory that it does not expect to be torn down
    kInspect,   // a question of ours, about memory that may be anybody's
    kFree,      // ends what is in the range
    kTearDown,  // may end anything in the range; lookups go on meanwhile
};

// Makes one call of the driver's when its turn has come, releasing the lock for both. The place in
// the queue is taken first, so no later free can overtake what the caller saw under the lock.
void take_turn(Errand errand, Range range, FunctionRef<void()> call) MLC_REQUIRES(state_lock);

// For the child of a fork, where the threads that held them do not exist.
void forget_turns() MLC_REQUIRES(state_lock);

}  // namespace mlc::cuda
