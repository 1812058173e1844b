// Leaves a report when the process ends by SIGTERM, by a crash, or by MPI_Abort.
#pragma once

#include "base/private.hpp"

namespace mlc::report {

// Call it once.
void watch_for_deaths();

// Only the preload sees that call.
MLC_PRIVATE void report_mpi_abort();

void report_exit();

}  // namespace mlc::report
