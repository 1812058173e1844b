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

// For a signal handler. If the lock is ever seen free, the interrupted code does not hold it, and
// so the handler may take it.
bool state_lock_comes_free(long microseconds = 500'000);

// `exit` may be called by a signal handler that interrupted the lock's holder, who will then never
// release it. This releases it, so that the exit handlers can finish. On the main thread `exit`
// calls it by itself.
void release_abandoned_lock();

}  // namespace mlc
