// Leaves a report when the process ends by SIGTERM, by a crash, or by MPI_Abort.
#pragma once

#include "base/private.hpp"

namespace mlc::report {

// Once. The handlers go in only when there is something to report: an interpreter has looked at the
// signals by then, and a shell never gets them.
void watch_for_deaths();

// Puts our handlers in front of any that have come since. Does nothing unless deaths are watched.
void renew_handlers();

// Moments in the MPI's life that only the preload sees.
enum class Milestone {
    kAbort,
    kBeforeHandlers,  // the MPI is about to set its signal handlers
    kAfterHandlers,
};
MLC_PRIVATE void reach(Milestone milestone);

void report_exit();

}  // namespace mlc::report
