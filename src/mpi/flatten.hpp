#pragma once

#include <optional>

#include "mpi/datatype.hpp"

namespace mlc::mpi {

// Each type inside it is flattened once, and nothing recurses. Gives nothing unless the result
// agrees with the size and the true extent that the MPI states.
std::optional<Datatype> flatten(Handle type);

}  // namespace mlc::mpi
