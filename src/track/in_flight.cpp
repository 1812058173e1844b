#include "track/in_flight.hpp"

#include <pthread.h>

#include "base/bounded_wait.hpp"

namespace mlc::cuda {
namespace {

// Lives on its thread's stack.
struct Turn {
    Errand errand;
    Range range;
    pthread_t thread;
    Turn* earlier;
};

constinit Turn* latest MLC_GUARDED_BY(state_lock) = nullptr;

// A thread that comes back from within its own call never waits: the others may be waiting for it.
bool must_wait(const Turn& turn) MLC_REQUIRES(state_lock) {
    bool clash = false;
    for (const Turn* other = turn.earlier; other != nullptr; other = other->earlier) {
        if (pthread_equal(other->thread, turn.thread) != 0) return false;
        clash |= other->errand != turn.errand && other->range.overlaps(turn.range);
    }
    return clash;
}

// A free can take as long as any kernel, and that kernel could be waiting for this thread. Going
// ahead in the end risks less than a hang does.
[[gnu::cold]] void await(const Turn& turn) MLC_EXCLUDES(state_lock) {
    wait_for_a_while([&] {
        const Lock lock(state_lock);
        return !must_wait(turn);
    });
}

}  // namespace

void take_turn(Errand errand, Range range, FunctionRef<void()> call) {
    Turn turn{errand, range, pthread_self(), latest};
    latest = &turn;
    const bool waits = must_wait(turn);
    state_lock.unlock();
    if (waits) await(turn);
    call();
    state_lock.lock();
    Turn** link = &latest;
    while (*link != nullptr && *link != &turn) link = &(*link)->earlier;
    if (*link != nullptr) *link = turn.earlier;
}

void forget_turns() { latest = nullptr; }

}  // namespace mlc::cuda
