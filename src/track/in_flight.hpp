// Keeps the description of an allocation apart from its free.
//
// The driver does not. Version 580 finds the allocation under its lock and describes it after
// letting go, so a query that overlaps the free reads freed memory, and can crash. A program is
// unlikely to ask about what it is freeing; but a replay asks about every thread's buffers, and
// host memory may be looked up while another thread unpins it.
//
// So such calls queue, and each waits for the earlier ones of the other sort at its addresses.
// Asking only for an id (id_at) is safe, and takes no turn.
#pragma once

#include "base/function_ref.hpp"
#include "base/range.hpp"
#include "base/state_lock.hpp"

namespace mlc::cuda {

enum class Errand { kDescribe, kFree };

// Makes one call of the driver's when its turn has come, releasing the lock for both. The place in
// the queue is taken first, so no later free can overtake what the caller saw under the lock.
void take_turn(Errand errand, Range range, FunctionRef<void()> call) MLC_REQUIRES(state_lock);

// For the child of a fork, where the threads that held them do not exist.
void forget_turns() MLC_REQUIRES(state_lock);

}  // namespace mlc::cuda
