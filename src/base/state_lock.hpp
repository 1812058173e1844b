// The locking rules.
//
// 1. One lock guards every change to the arena, the cache and the subscriptions. Lookups that hit
//    do not take it.
// 2. Its holder calls nothing that could wait for someone else: not the driver, the loader, malloc
//    or a handler. So anybody may take it while holding anything, as the driver does when it calls
//    munmap under its own locks.
// 3. It is held across fork, so a child inherits neither a held lock nor a half-made change.
// 4. No function releases it for its caller.
#pragma once

#include "base/mutex.hpp"

namespace mlc {

extern constinit Mutex state_lock;

}  // namespace mlc
