// The one lock of src/share. Its holder may make system calls that do not block, and otherwise
// keeps the rules in base/state_lock.hpp. Work with the driver is claimed under the lock, done
// without it, and settled under it again.
#pragma once

#include <chrono>

#include "base/function_ref.hpp"
#include "base/mutex.hpp"

namespace mlc::share {

extern constinit Mutex lock;

using Milliseconds = std::chrono::milliseconds;

// Sleeps until `holds`, which is asked under the lock; false if it does not within the limit. Time
// for which this process is stopped does not count, so a whole job can be suspended.
[[nodiscard]] bool wait_until(FunctionRef<bool()> holds, Milliseconds limit) MLC_EXCLUDES(lock);

// After a change that somebody may be waiting for.
void wake_waiters() MLC_REQUIRES(lock);

}  // namespace mlc::share
