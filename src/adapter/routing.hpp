// Puts the front before the process's MPI, and finds out what that MPI does by itself.
#pragma once

#include "hook/interpose/load_order.hpp"

namespace mlc::adapter {

// Notes the first MPI among the fresh objects. Call it under the loader's list lock.
void look_for_mpi(const hook::LoadOrder& order);

// Outside that lock, once memlocus has started. `is_running` is false if the MPI is being loaded.
void route_mpi_calls(bool is_running);

}  // namespace mlc::adapter
