#include "share/service.hpp"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "base/bounded_wait.hpp"
#include "share/exports.hpp"
#include "share/mirrors.hpp"

namespace mlc::share {
namespace {

// While a busy context keeps an import open, the thread looks again after a time between these.
constexpr Milliseconds kFirstRetry{1};
constexpr Milliseconds kLastRetry{128};

constinit std::atomic<bool> started{false};

// The driver's own exit handlers free what its calls use. Ours was registered later, so it runs
// first. Each side sets its flag before it reads the other's.
constinit std::atomic<bool> exiting{false};
constinit std::atomic<bool> working{false};

void stop_at_exit() {
    exiting.store(true);
    if (!is_forked_child()) wait_for_a_while([] { return !working.load(); });
}

bool release_all_that_can_go(Moment moment) {
    release_ended_chunks();
    return release_ended_allocations(moment);
}

// Returns whether an import that has ended is still open.
bool handle(const std::optional<Request>& request) {
    const Type type = request ? request->message.type : Type::kChanged;
    if (type == Type::kChanged) return release_all_that_can_go(Moment::kAny);
    if (type == Type::kFetch) {
        serve_fetch(*request);
    } else {
        const bool is_urgent = Urgency{request->message.detail} == Urgency::kNow;
        release_ended(is_urgent ? Moment::kUrgent : Moment::kAny);
        const Lock held(lock);
        answer(*request, {.type = Type::kReleased});
    }
    return has_ended_allocations();
}

void* serve(void* /*argument*/) {
    int mode = cuda::kCaptureRelaxed;
    stream::calls().exchange_capture_mode(&mode);
    for (std::optional<Milliseconds> retry;;) {
        const std::optional<Request> request = next_request(retry);
        working.store(true);
        const bool try_again = !exiting.load() && handle(request);
        working.store(false);
        if (!try_again) {
            retry.reset();
        } else {
            retry = retry && !request ? std::min(2 * *retry, kLastRetry) : kFirstRetry;
        }
    }
}

// With every signal blocked, so that it takes none of the program's.
int create_thread() {
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pthread_t thread{};
    const int error = pthread_create(&thread, nullptr, serve, nullptr);
    pthread_sigmask(SIG_SETMASK, &old, nullptr);
    if (error != 0) return error;
    pthread_setname_np(thread, "memlocus");
    pthread_detach(thread);
    std::atexit(stop_at_exit);
    return 0;
}

}  // namespace

Error start_service() {
    {
        const Lock held(lock);
        if (const Error error = open_poller()) return error;
    }
    if (!stream::bind_calls()) return {MLC_ERR_DRIVER, "there is no CUDA driver"};
    if (started.load() || started.exchange(true)) return {};
    const int error = create_thread();
    started.store(error == 0);
    return error == 0 ? Error{} : system_failure("cannot start a thread", error);
}

void release_ended(Moment moment) {
    release_all_that_can_go(moment);
    (void)wait_until(
        []() MLC_REQUIRES(lock) { return !is_releasing_chunks() && !is_releasing_allocations(); },
        Milliseconds(moment == Moment::kUrgent ? 1000 : 100));
}

}  // namespace mlc::share
