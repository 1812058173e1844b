// Each handler of ours is a layer over one other action, whose flags and mask it takes, and to
// which it passes every signal. A library that comes later may or may not chain to us, so we lay a
// new layer over it. Layers are distinct functions, so that a chain always leads downwards.
#include "report/deaths.hpp"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <ctime>
#include <utility>

#include "base/bounded_wait.hpp"
#include "base/function_ref.hpp"
#include "base/log.hpp"
#include "base/state_lock.hpp"
#include "cache/records.hpp"
#include "report/cpu_access.hpp"
#include "report/output.hpp"
#include "stack/owner.hpp"

// The C library's own. Some releases of UCX wrap `sigaction`, and drop others' handlers.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int __sigaction(int signal, const struct sigaction* action, struct sigaction* old);

namespace mlc::report {
namespace {

using Action = struct sigaction;
using Handler = void(int, siginfo_t*, void*);

constexpr std::size_t kLayers = 8;

struct Layers {
    std::array<Action, kLayers> below{};
    std::size_t count = 0;
};

constexpr std::array kCrashes{SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL};

constinit std::array<Layers, kCrashes.size() + 1> layers_by_signal{};  // the last is SIGTERM's
constinit std::atomic<long> watched_pid{0};
constinit std::atomic<bool> is_changing{false};  // whoever sets it may change the layers

Layers& layers_of(int signal) {
    return layers_by_signal[std::ranges::find(kCrashes, signal) - kCrashes.begin()];
}

Action action_of(int signal) {
    Action action{};
    __sigaction(signal, nullptr, &action);
    return action;
}

// One thread writes at a time, and neither another nor the launcher may end the process under it.
void take_turn(FunctionRef<void()> write) {
    static constinit std::atomic<bool> is_taken{false};
    sigset_t termination{};
    sigset_t before{};
    sigaddset(&termination, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &termination, &before);
    if (wait_for_a_while([] { return !is_taken.exchange(true); })) {
        write();
        is_taken = false;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

// A handler in front of ours may have raised the signal again, which loses its address. The kernel
// still tells of the thread's last fault.
Fault fault_in(const siginfo_t& info, const ucontext_t& context) {
#if defined(__x86_64__)
    const Fault last{static_cast<Address>(context.uc_mcontext.gregs[REG_CR2]),
                     static_cast<Address>(context.uc_mcontext.gregs[REG_RIP])};
#else
    const Fault last{context.uc_mcontext.fault_address, context.uc_mcontext.pc};
#endif
    if (info.si_code > 0) return {address_of(info.si_addr), last.instruction};
    return info.si_pid == getpid() ? last : Fault{};
}

// No lock and no system call: a runtime such as Java's takes many faults of its own.
bool is_device_memory(Address address) {
    return cache::read([&] {
        const cache::Record* record = cache::records.at(address);
        return record != nullptr && record->allocation().kind == MLC_KIND_DEVICE;
    });
}

// Whether a handler is likely to mend the fault. Runtimes protect pages on purpose, but the MPI's
// and UCX's handlers only print the stack.
bool may_be_meant(int signal, const siginfo_t* info, const Action& below) {
    return signal == SIGSEGV && info != nullptr && info->si_code == SEGV_ACCERR &&
           below.sa_handler != SIG_DFL &&
           !is_transport(stack::owner_of(reinterpret_cast<Address>(below.sa_handler)));
}

// Each layer passes here, and a handler may raise the signal again. One report tells of it.
void on_crash(int signal, siginfo_t* info, void* context, const Action& below) {
    static constinit std::atomic<bool> has_told{false};
    static constinit std::atomic<bool> has_told_of_touch{false};
    const Fault fault = signal == SIGSEGV && info != nullptr && context != nullptr
                            ? fault_in(*info, *static_cast<ucontext_t*>(context))
                            : Fault{};
    const bool is_touch = is_device_memory(fault.address);
    if (!is_touch && (has_told || may_be_meant(signal, info, below))) return;
    if (getpid() != watched_pid) return;
    take_turn([&] {
        if (has_told.exchange(true) && !is_touch) return;
        if (is_touch && has_told_of_touch.exchange(true)) return;
        if (state_lock_comes_free()) {
            if (is_touch) find_cpu_access(fault);
            leave_report({"signal", signal});
        } else if (is_touch) {
            log(MLC_LOG_ERROR, "cpu-access: the CPU touched GPU memory at %p",
                pointer_to(fault.address));
        }
    });
}

// Has SIGTERM sent again in a moment, when the interrupted code has released the lock.
bool postpone_termination() {
    static constinit std::atomic<int> tries_left{20};
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGTERM;
    int timer = 0;
    const itimerspec soon{{}, {0, 1'000'000}};
    return tries_left-- > 0 && syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0 &&
           syscall(SYS_timer_settime, timer, 0, &soon, nullptr) == 0;
}

// False if the signal will come again.
bool on_termination(bool is_fatal) {
    if (getpid() != watched_pid) return true;
    if (!state_lock_comes_free(10'000)) return !(is_fatal && postpone_termination());
    take_turn([] { leave_report({"signal", SIGTERM}); });
    return true;
}

std::size_t layer_of(const Action& action);  // kLayers if it is not ours

void handle(std::size_t layer, int signal, siginfo_t* info, void* context) {
    const Action& below = layers_of(signal).below[layer];
    const bool is_default = below.sa_handler == SIG_DFL;
    {
        const os::KeepErrno keep_errno;
        // A handler of SIGTERM that chains to us would have found no function here, and called
        // none.
        const std::size_t top = signal == SIGTERM ? layer_of(action_of(signal)) : layer;
        const bool is_fatal = is_default && top == layer;
        const bool is_first = top == layer || top == kLayers;
        if (signal == SIGTERM && is_first && !on_termination(is_fatal)) return;
        if (signal != SIGTERM) on_crash(signal, info, context, below);
        if (is_fatal) {
            __sigaction(signal, &below, nullptr);
            if (info == nullptr || info->si_code <= 0 || signal == SIGTERM)
                raise(signal);  // a fault repeats by itself
        }
    }
    if (is_default) return;
    if ((below.sa_flags & SA_SIGINFO) != 0) return below.sa_sigaction(signal, info, context);
    below.sa_handler(signal);
}

template <std::size_t kLayer>
void layer(int signal, siginfo_t* info, void* context) {
    handle(kLayer, signal, info, context);
}

constexpr std::array<Handler*, kLayers> kHandlers = {layer<0>, layer<1>, layer<2>, layer<3>,
                                                     layer<4>, layer<5>, layer<6>, layer<7>};

std::size_t layer_of(const Action& action) {
    return std::ranges::find(kHandlers, action.sa_sigaction) - kHandlers.begin();
}

void cover(int signal) {
    Action action = action_of(signal);
    Layers& layers = layers_of(signal);
    if (layer_of(action) < kLayers || action.sa_handler == SIG_IGN || layers.count == kLayers)
        return;
    layers.below[layers.count] = action;
    if (action.sa_handler == SIG_DFL) action.sa_flags = SA_RESTART;
    action.sa_flags |= SA_SIGINFO;
    action.sa_sigaction = kHandlers[layers.count++];
    __sigaction(signal, &action, nullptr);
}

void uncover(int signal) {
    const std::size_t top = layer_of(action_of(signal));
    if (top < kLayers) __sigaction(signal, &layers_of(signal).below[top], nullptr);
}

void change_layers(FunctionRef<void()> change) {
    if (watched_pid == 0 || is_changing.exchange(true)) return;
    const os::KeepErrno keep_errno;
    change();
    is_changing = false;
}

}  // namespace

void watch_for_deaths() { watched_pid = getpid(); }

void renew_handlers() {
    change_layers([] {
        static constinit bool has_told = false;
        if (!std::exchange(has_told, true)) tell_launched_process();
        std::ranges::for_each(kCrashes, cover);
        cover(SIGTERM);
    });
}

void reach(Milestone milestone) {
    if (getpid() != watched_pid) return;
    if (milestone == Milestone::kAbort && state_lock_comes_free()) {
        take_turn([] { leave_report({"mpi-abort"}); });
    }
    // Open MPI sets a handler only where it finds none.
    if (milestone == Milestone::kBeforeHandlers)
        change_layers([] { std::ranges::for_each(kCrashes, uncover); });
    if (milestone == Milestone::kAfterHandlers)
        change_layers([] { std::ranges::for_each(kCrashes, cover); });
}

void report_exit() {
    release_abandoned_lock();
    take_turn([] { leave_report({"exit"}); });
}

}  // namespace mlc::report
