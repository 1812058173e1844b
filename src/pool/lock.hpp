// One lock guards all pools, since a free learns its pool only from the shared map of
// blocks. The rules are state_lock's: its holder calls neither the driver nor malloc, and it is
// held across fork. The two are never nested.
#pragma once

#include "base/mutex.hpp"

namespace mlc::pool {

extern constinit Mutex pool_lock;

}  // namespace mlc::pool
