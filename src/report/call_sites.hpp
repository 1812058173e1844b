// Where the program made an MPI call: behind any language binding or profiling tool.
#pragma once

#include "report/site.hpp"

namespace mlc::report {

// `caller` is the return address of the MPI's function. The thread must hold no lock.
SiteId site_of_call(Address caller) MLC_EXCLUDES(state_lock);

// For a site in mpi4py, the script's line that is running; any other stays. It takes the
// interpreter's lock, whose holder may be waiting for this call's message: so use it afterwards.
SiteId site_in_script(SiteId id) MLC_EXCLUDES(state_lock);

}  // namespace mlc::report
