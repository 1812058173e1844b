// The reductions that the kernel can compute.
#pragma once

#include <optional>

#include "mpi/abi.hpp"
#include "transfer/kernels/arithmetic.hpp"

namespace mlc::mpi {

// One of the predefined operators but MPI_MAXLOC, MPI_MINLOC and those of one-sided calls.
std::optional<transfer::kernel::Operator> operator_of(Handle op);

// Nothing for a pair that the standard does not allow, since the MPIs differ in which they refuse.
std::optional<transfer::kernel::Arithmetic> arithmetic_of(Handle op, Handle type);

}  // namespace mlc::mpi
