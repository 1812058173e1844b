#include "share/service.hpp"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "base/bounded_wait.hpp"
#include "share/exports.hpp"
#include "share/imports.hpp"

namespace mlc::share {
namespace {

constinit std::atomic<bool> started{false};

// The driver's own exit handlers free what its calls use. Ours was registered later, so it runs
// first. Each side sets its flag before it reads the other's.
constinit std::atomic<bool> exiting{false};
constinit std::atomic<bool> working{false};

void stop_at_exit() {
    exiting.store(true);
    if (!is_forked_child()) wait_for_a_while([] { return !working.load(); });
}

void handle(const Request& request) {
    if (request.message.type == Type::kFetch) {
        serve_fetch(request);
    } else {
        unmap_unwanted_chunks();
    }
}

void* serve(void* /*argument*/) {
    int mode = cuda::kCaptureRelaxed;
    stream::calls().exchange_capture_mode(&mode);
    for (;;) {
        const Request request = next_request();
        working.store(true);
        if (!exiting.load()) handle(request);
        working.store(false);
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

}  // namespace mlc::share
