// The reductions that a kernel serves in the MPI's place.
#pragma once

#include <optional>

#include "mpi/operation.hpp"
#include "mpi/teams.hpp"

namespace mlc::mpi {

// Gives the call's result, or nothing if the MPI has to make the call.
std::optional<int> reduce_on_gpu(const Call& call, Operation& operation, const Vote& vote);

}  // namespace mlc::mpi
