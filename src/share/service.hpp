// The one thread. It serves this process's chunks and handles to importers, and drops the imports
// whose exporters have freed them.
#pragma once

#include "share/error.hpp"
#include "share/ipc_imports.hpp"

namespace mlc::share {

// Acts once, unless it fails.
Error start_service() MLC_EXCLUDES(lock);

// What the thread does when it is woken, on the caller's thread. It also waits briefly for what the
// thread is dropping at that moment.
void release_ended(Moment moment) MLC_EXCLUDES(lock);

}  // namespace mlc::share
