#pragma once

#include <atomic>

#include "base/private.hpp"

// Clang checks the locking rules from these annotations (-Wthread-safety).
#ifdef __clang__
#define MLC_ANALYSED(attribute) __attribute__((attribute))
#else
#define MLC_ANALYSED(attribute)
#endif
#define MLC_GUARDED_BY(mutex) MLC_ANALYSED(guarded_by(mutex))
#define MLC_REQUIRES(mutex) MLC_ANALYSED(requires_capability(mutex))
#define MLC_EXCLUDES(mutex) MLC_ANALYSED(locks_excluded(mutex))
#define MLC_UNANALYSED MLC_ANALYSED(no_thread_safety_analysis)

namespace mlc {

// For short sections that never block. It is constant-initialised and never destroyed, so it works
// in static constructors and destructors. It calls the kernel directly, since other tools patch or
// wrap the C library's locks.
//
// Releasing it is a plain store, which halves the atomic operations that a hook pays for. The
// processor may look for sleepers before that store is seen, and so miss one that is just falling
// asleep. Entering the kernel takes far longer than that, and every sleep has a time limit besides.
class MLC_ANALYSED(capability("mutex")) Mutex {
  public:
    constexpr Mutex() = default;
    Mutex(const Mutex&) = delete;
    Mutex& operator=(const Mutex&) = delete;

    void lock() MLC_ANALYSED(acquire_capability()) {
        if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
            wait_and_lock();
    }
    void unlock() MLC_ANALYSED(release_capability()) {
        held_.store(false, std::memory_order_release);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (has_sleepers_.load(std::memory_order_relaxed) != 0) [[unlikely]]
            wake_one();
    }

    // By anybody, at this moment.
    bool is_held() const { return held_.load(); }

  private:
    MLC_PRIVATE void wait_and_lock();
    MLC_PRIVATE void wake_one();

    std::atomic<bool> held_{false};
    std::atomic<int> has_sleepers_{0};  // the futex
};

class MLC_ANALYSED(scoped_lockable) Lock {
  public:
    explicit Lock(Mutex& mutex) MLC_ANALYSED(acquire_capability(mutex)) : mutex_(mutex) {
        mutex_.lock();
    }
    ~Lock() MLC_ANALYSED(release_capability()) { mutex_.unlock(); }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

  private:
    Mutex& mutex_;
};

}  // namespace mlc
