// Under `memlocus run --report`, the ranks of a node hand in their reports as MPI ends. The last of
// them has memlocus-report print one for all, while the others still wait in MPI_Finalize.
#pragma once

#include "base/private.hpp"

namespace mlc::report {

// Call these before and after MPI_Init.
MLC_PRIVATE void join_job_report();
MLC_PRIVATE void close_job_report_to_newcomers();

// Call these before and after MPI_Finalize.
MLC_PRIVATE void hand_in_job_report();
MLC_PRIVATE void leave_job_report();

}  // namespace mlc::report
