// Operations that end without a request: at a window's next synchronisation, or at the second half
// of a file's split collective.
#pragma once

#include <climits>

#include "mpi/operation.hpp"

namespace mlc::mpi {

constexpr int kAnyTarget = INT_MIN;

// Shares the operation until then. False if memory ran out.
[[nodiscard]] bool add_to_epoch(Handle window_or_file, int target, Operation& operation);

// Whether the bytes lie in the window's own memory, and it is used with fences. A peer may then
// read them as soon as it has passed the next fence, which is before this rank could write them
// back.
bool is_exposed_by_fence(Handle window, Range bytes);

// An operation of an epoch has been written back with its request. The program need never flush.
void note_ended_early();

}  // namespace mlc::mpi
