#include "base/mutex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os.hpp"

namespace mlc {

// `lock` may have overwritten kWaitedFor. This puts it back before it either sleeps or returns, so
// no sleeper is forgotten. It does not spin: spinning takes the processor from the threads that
// the driver's own locks are waking, which slows a process with more threads than cores.
void Mutex::wait_and_lock() {
    const os::KeepErrno keep_errno;
    while (state_.exchange(kWaitedFor, std::memory_order_acquire) != kFree) {
        syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kWaitedFor, nullptr);
    }
}

void Mutex::wake_one() {
    const os::KeepErrno keep_errno;
    syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace mlc
