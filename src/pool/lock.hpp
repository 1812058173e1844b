// One lock guards all pools, because a free finds its pool only through the shared block table.
// Its holder calls neither the driver nor malloc, and takes no other lock. It is held across fork.
#pragma once

#include "base/mutex.hpp"

namespace mlc::pool {

extern constinit Mutex pool_lock;

}  // namespace mlc::pool
