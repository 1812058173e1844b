#include "tools/mps/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sys/prctl.h>
#include <algorithm>
#include <csignal>
#include <ctime>
#include <thread>

#include "base/descriptor.hpp"

namespace mlc::tools::mps {
namespace {

constexpr int kKept = 3;

void keep_only(int descriptor) {
    if (descriptor != kKept) dup3(descriptor, kKept, O_CLOEXEC);
    const int null = open("/dev/null", O_RDWR);
    for (int standard = 0; standard < kKept; standard++) dup2(null, standard);
#ifdef SYS_close_range
    if (syscall(SYS_close_range, kKept + 1, ~0U, 0) == 0) return;
#endif
    for (long other = sysconf(_SC_OPEN_MAX); other > kKept; other--) close(static_cast<int>(other));
}

int milliseconds_until(Clock::time_point deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    return std::max(0, static_cast<int>(left.count()));
}

}  // namespace

bool wait_until(Clock::time_point deadline, const std::function<bool()>& is_done) {
    while (!is_done()) {
        if (Clock::now() >= deadline) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return true;
}

std::optional<std::string> receive(int socket, Clock::time_point deadline) {
    pollfd event{.fd = socket, .events = POLLIN, .revents = 0};
    if (poll(&event, 1, milliseconds_until(deadline)) <= 0) return std::nullopt;
    char text[16384];
    const ssize_t size = recv(socket, text, sizeof text, 0);
    if (size <= 0) return std::nullopt;
    return std::string(text, size - 1);
}

void send_text(int socket, const std::string& text) {
    send(socket, text.c_str(), text.size() + 1, MSG_NOSIGNAL);
}

void detach(int socket, const std::function<void(int)>& work) {
    sigset_t signals;
    sigpending(&signals);
    const bool was_pending = sigismember(&signals, SIGCHLD) == 1;

    // An orphan would otherwise become the program's child.
    int was_reaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &was_reaper);
    prctl(PR_SET_CHILD_SUBREAPER, 0);

    const pid_t child = fork();
    if (child == 0) {
        setsid();
        sigfillset(&signals);
        sigprocmask(SIG_SETMASK, &signals, nullptr);
        std::signal(SIGCHLD, SIG_DFL);
        keep_only(socket);
        if (fork() == 0) work(kKept);
        _exit(0);
    }
    if (child > 0) waitpid(child, nullptr, 0);
    prctl(PR_SET_CHILD_SUBREAPER, was_reaper);

    // If SIGCHLD is blocked, the program would find ours.
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    const timespec no_time{};
    if (!was_pending) sigtimedwait(&signals, nullptr, &no_time);
}

std::optional<std::string> ask(Clock::time_point deadline,
                               const std::function<std::string()>& work) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return std::nullopt;
    const Descriptor ours(ends[0]);
    detach(Descriptor(ends[1]).get(), [&](int theirs) {
        // It ends itself, even if the asker has been killed.
        timer_t timer{};
        sigevent event{};
        event.sigev_notify = SIGEV_SIGNAL;
        event.sigev_signo = SIGKILL;
        const itimerspec limit{{}, {milliseconds_until(deadline) / 1000 + 1, 0}};
        if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0) {
            timer_settime(timer, 0, &limit, nullptr);
        }
        send_text(theirs, work());
    });
    return receive(ours.get(), deadline);
}

}  // namespace mlc::tools::mps
