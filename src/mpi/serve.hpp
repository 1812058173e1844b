#pragma once

#include "mpi/call.hpp"

namespace mlc::mpi {

// Makes a call that may have a GPU buffer, and returns its result.
int serve(Call call);

}  // namespace mlc::mpi
