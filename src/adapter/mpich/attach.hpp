// The adapter for MPICH and the MPIs built on it. It exports nothing, since the names would be
// CUDA's, and the program calls those too. It redirects the import slots of the MPI's library.
#pragma once

#include "hook/interpose/load_order.hpp"

namespace mlc::adapter::mpich {

// If a fresh object is such an MPI, the adapter will attach when that starts CUDA. Opens nothing.
void await_start(const hook::LoadOrder& order);

}  // namespace mlc::adapter::mpich
