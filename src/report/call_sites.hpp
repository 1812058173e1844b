// Where the program made an MPI call: behind any language binding or profiling tool.
#pragma once

#include "report/site.hpp"

namespace mlc::report {

// `caller` is the return address of the MPI's function. The thread must hold no lock.
SiteId site_of_call(Address caller) MLC_EXCLUDES(state_lock);

}  // namespace mlc::report
