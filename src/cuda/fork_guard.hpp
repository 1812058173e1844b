// A child has only the thread that forked. It must inherit nothing that another was in the middle
// of: not the state lock, a half-written patch, or the lock of the loader's list, which the C
// library leaves held.
#pragma once

#include "base/private.hpp"

namespace mlc::cuda {

// While one exists, fork waits; but only for a while, as this does for a fork that is under way.
class MLC_PRIVATE ForkDelay {
  public:
    ForkDelay();
    ~ForkDelay();
    ForkDelay(const ForkDelay&) = delete;
    ForkDelay& operator=(const ForkDelay&) = delete;
};

}  // namespace mlc::cuda
