#include "base/mutex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "base/os.hpp"

namespace mlc {

void Mutex::wait_and_lock() {
    // It spins for about as long as a section lasts, and not behind a sleeper. More would take the
    // processor from the threads that the driver's own locks are waking, which slows a process with
    // more threads than cores.
    constexpr int kPollsBeforeSleeping = 500;
    for (int polls = 0; polls < kPollsBeforeSleeping && has_sleepers_.load() == 0; ++polls) {
        if (!held_.load() && !held_.exchange(true)) return;
    }

    // A release clears the flag and wakes one sleeper, which sets it again for the others before it
    // either sleeps or returns. Sleeping on the flag itself, none can miss its being cleared.
    const os::KeepErrno keep_errno;
    static constexpr timespec kLongestSleep{0, 10'000'000};
    for (;;) {
        has_sleepers_.store(1);
        if (!held_.exchange(true)) return;
        syscall(SYS_futex, &has_sleepers_, FUTEX_WAIT_PRIVATE, 1, &kLongestSleep);
    }
}

void Mutex::wake_one() {
    const os::KeepErrno keep_errno;
    has_sleepers_.store(0);
    syscall(SYS_futex, &has_sleepers_, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace mlc
