#include "cuda/fork_guard.hpp"

#include <pthread.h>

#include <atomic>

#include "base/bounded_wait.hpp"
#include "base/state_lock.hpp"
#include "cuda/describe.hpp"
#include "event/subscriptions.hpp"
#include "track/finish_call.hpp"

namespace mlc::cuda {
namespace {

// Each side raises its own count before it reads the other's, so at least one sees the other.
constinit std::atomic<int> delays{0};
constinit std::atomic<int> forks{0};

void before_fork() MLC_UNANALYSED {
    ++forks;
    wait_for_a_while([] { return delays.load() <= 0; });
    state_lock.lock();
}

void in_parent() MLC_UNANALYSED {
    state_lock.unlock();
    --forks;
}

void in_child() MLC_UNANALYSED {
    event::forget_other_threads();
    track::abandon_calls_of_other_threads();
    forbid_queries_if_driver_used();
    state_lock.unlock();
    delays.store(0);
    forks.store(0);
}

// Early, so that the handlers of those who call us are run outside ours.
[[gnu::constructor(101)]] void guard_against_fork() {
    pthread_atfork(before_fork, in_parent, in_child);
}

}  // namespace

ForkDelay::ForkDelay() {
    for (bool patient = true; ++delays, patient && forks.load() != 0;) {
        --delays;
        patient = wait_for_a_while([] { return forks.load() == 0; });
    }
}

ForkDelay::~ForkDelay() { --delays; }

}  // namespace mlc::cuda
