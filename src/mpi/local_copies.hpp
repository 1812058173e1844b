// Calls that only move bytes within the rank are one copy on the GPU.
#pragma once

#include "mpi/buffer.hpp"

namespace mlc::mpi {

// Whether it is one part, which lies on one GPU.
bool suits_a_kernel(const Buffer& buffer);

class Operation;

// Copies all of `from` to the start of `to`. False if they are not memory of one GPU, if it
// would have to wait for the default stream, or if the copy has failed: the call must then take its
// usual way.
[[nodiscard]] bool copy_on_gpu(const Buffer& from, const Buffer& to, stack::Use use);

// Whether it has done all that the call would: MPI_Pack, MPI_Unpack, or a collective of one rank.
[[nodiscard]] bool copy_in_place_of(const Call& call, Operation& operation);

}  // namespace mlc::mpi
