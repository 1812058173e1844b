// Driver 580 crashes when it is asked to export a managed pool's memory as a dma-buf, which
// UCX 1.22 tries on each buffer that it queries. Telling UCX the type spares it the query, but that
// cannot be done without its cache, or for memory that is older than the plugin. So the export is
// refused too.
#pragma once

#include "adapter/ucx/instance.hpp"

namespace mlc::adapter::ucx {

// Does nothing unless the instance has loaded its CUDA module. May be repeated.
void guard_dma_buf_exports(const Instance& ucx);

}  // namespace mlc::adapter::ucx
