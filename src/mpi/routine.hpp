// The commonest calls go to the MPI as they are. Telling them apart takes no Operation.
#pragma once

#include "mpi/call.hpp"

namespace mlc::mpi {

// Whether all its buffers are plainly host memory. It may have any arguments.
bool is_on_host(const Call& call);

// Whether it is a message to or from another rank, of a predefined datatype, whose memory
// plainly goes directly. Call it only if the call is not void.
bool is_routine_message(const Call& call);

}  // namespace mlc::mpi
