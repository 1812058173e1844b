// Programs lean on the waits that their MPI has, so a hop keeps them, and adds none that is long.
#pragma once

#include "mpi/buffer.hpp"
#include "transfer/gpu.hpp"

namespace mlc::mpi {

// How long a copy of this buffer waits for the work on the legacy default stream.
stack::Patience patience_for(const Buffer& buffer, stack::Use use);

// For a wait of ours, during which a peer may need this rank's other messages to move.
void drive_progress();

// False if it has not passed the point.
bool wait_for_default_stream(transfer::Gpu& gpu, stream::DefaultStream::Point point,
                             stack::Patience patience);

// For a call that stock would have returned from at once. After one miss it does not wait again
// until it has found the stream idle.
bool default_stream_drains_soon(transfer::Gpu& gpu);

// UCX and smcuda make the program's cudaMemcpy and cudaMemset of a buffer synchronous once they
// have seen it. They do not see one that hops. Call it for every buffer, since a later call
// may hop even if its first does not.
void keep_memory_operations_synchronous(const Buffer& buffer, stack::Use use);

}  // namespace mlc::mpi
