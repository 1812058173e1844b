#include "share/lock.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <ctime>

#include "base/clock.hpp"
#include "base/os.hpp"

namespace mlc::share {
namespace {

using std::chrono::nanoseconds;

constinit std::atomic<std::uint32_t> changes{0};
constinit int sleepers MLC_GUARDED_BY(lock) = 0;

nanoseconds now() { return nanoseconds(nanoseconds_now()); }

}  // namespace

constinit Mutex lock;

bool wait_until(FunctionRef<bool()> holds, Milliseconds limit) {
    constexpr nanoseconds kLongestSleep = Milliseconds(100);
    const os::KeepErrno keep_errno;
    for (nanoseconds waited{0};;) {
        std::uint32_t seen = 0;
        {
            const Lock held(lock);
            if (holds()) return true;
            if (waited >= limit) return false;
            seen = changes.load();
            ++sleepers;
        }
        const nanoseconds start = now();
        const timespec sleep{0, kLongestSleep.count()};
        syscall(SYS_futex, &changes, FUTEX_WAIT_PRIVATE, seen, &sleep);
        waited += std::min(now() - start, kLongestSleep);
        const Lock held(lock);
        --sleepers;
    }
}

void wake_waiters() {
    if (sleepers == 0) return;
    const os::KeepErrno keep_errno;
    ++changes;
    syscall(SYS_futex, &changes, FUTEX_WAKE_PRIVATE, INT_MAX);
}

}  // namespace mlc::share
