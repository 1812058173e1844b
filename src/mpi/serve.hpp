#pragma once

#include "mpi/call.hpp"

namespace mlc::mpi {

// Makes a call that may have a GPU buffer, and returns its result. `caller` is the return address
// of the MPI's function.
int serve(const Call& call, const void* caller);

}  // namespace mlc::mpi
