#include "report/deaths.hpp"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <ctime>

#include "base/bounded_wait.hpp"
#include "base/function_ref.hpp"
#include "base/log.hpp"
#include "base/state_lock.hpp"
#include "cache/records.hpp"
#include "report/cpu_access.hpp"
#include "report/output.hpp"
#include "report/own_stack.hpp"
#include "report/signals.hpp"

namespace mlc::report {
namespace {

constinit std::atomic<long> watched_pid{0};

// One thread writes at a time, and neither another nor the launcher may end the process under it.
void take_turn(FunctionRef<void()> write) {
    static constinit std::atomic<bool> is_taken{false};
    sigset_t all{};
    sigset_t before{};
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (wait_for_a_while([] { return !is_taken.exchange(true); })) {
        call_on_own_stack(write);
        is_taken = false;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

Fault fault_in(const siginfo_t& info, const void* context) {
    const mcontext_t& machine = static_cast<const ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
    return {address_of(info.si_addr), static_cast<Address>(machine.gregs[REG_RIP])};
#else
    return {address_of(info.si_addr), machine.pc};
#endif
}

// No lock and no system call: a runtime such as Java's takes many faults of its own.
bool is_device_memory(Address address) {
    return cache::read([&] {
        const cache::Record* record = cache::records.at(address);
        return record != nullptr && record->allocation().kind == MLC_KIND_DEVICE;
    });
}

// A handler may mend the fault. One that only prints it raises the signal again, and then it is
// fatal.
void on_crash(int signal, const siginfo_t& info, const void* context, bool is_fatal) {
    static constinit std::atomic<bool> has_told{false};
    const Fault fault = signal == SIGSEGV && info.si_code > 0 ? fault_in(info, context) : Fault{};
    const bool is_touch = is_device_memory(fault.address);
    if (!(is_fatal || is_touch || signal == SIGABRT)) return;
    take_turn([&] {
        if (has_told.exchange(true)) return;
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

// False if the signal will come again. A program that handles it may yet be killed, so its file is
// written now, and again at exit.
bool on_termination(bool is_fatal) {
    if (!(is_fatal || has_report_file())) return true;
    if (!state_lock_comes_free(10'000)) return !(is_fatal && postpone_termination());
    take_turn([] { leave_report({"signal", SIGTERM}); });
    return true;
}

bool on_signal(int signal, const siginfo_t& info, const void* context, bool is_fatal) {
    if (signal == SIGTERM) return on_termination(is_fatal);
    on_crash(signal, info, context, is_fatal);
    return true;
}

}  // namespace

void watch_for_deaths() {
    static constexpr std::array kSignals{SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTERM};
    watched_pid = getpid();
    // SIGTERM does not end a container's first process, and with a handler it would interrupt it.
    const std::span signals(kSignals.data(), kSignals.size() - (watched_pid == 1 ? 1 : 0));
    if (const std::optional<Text> why_not = watch_signals(signals, on_signal))
        log(MLC_LOG_DIAG, "a crash will leave no report: %s", why_not->c_str());
}

void report_mpi_abort() {
    if (getpid() == watched_pid && state_lock_comes_free())
        take_turn([] { leave_report({"mpi-abort"}); });
}

void report_exit() {
    release_abandoned_lock();
    take_turn([] { leave_report({"exit"}); });
}

}  // namespace mlc::report
