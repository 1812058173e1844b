// The one thread. It serves this process's chunks and handles to importers, and unmaps the
// closed chunks that their exporters have freed. It makes no call that waits for the GPU.
#pragma once

#include "share/error.hpp"
#include "share/lock.hpp"

namespace mlc::share {

// Acts once, unless it fails.
Error start_service() MLC_EXCLUDES(lock);

}  // namespace mlc::share
