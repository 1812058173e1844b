#include "base/harmless_write.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <ctime>

#include "base/os.hpp"

namespace mlc {
namespace {

struct Identity {
    dev_t device = 0;
    ino_t inode = 0;

    friend bool operator==(const Identity&, const Identity&) = default;
};

constinit bool was_closed_at_start = false;
constinit Identity first;
constinit std::atomic<bool> keeps_to_first{false};

Identity standard_error() {
    struct stat status {};
    return fstat(STDERR_FILENO, &status) == 0 ? Identity{status.st_dev, status.st_ino} : Identity{};
}

[[gnu::constructor(101)]] void note_standard_error() {
    const os::KeepErrno keep_errno;
    errno = 0;
    was_closed_at_start = standard_error() == Identity{} && errno == EBADF;
}

// The kernel's signal set. The C library's is 16 times as large, and the log runs on small stacks.
using Signals = std::uint64_t;
constexpr Signals only(int signal) { return Signals{1} << (signal - 1); }

}  // namespace

bool write_harmlessly(int file, std::string_view text) {
    const Signals held_back = only(SIGPIPE) | only(SIGXFSZ);
    Signals before = 0;
    Signals pending = 0;
    syscall(SYS_rt_sigprocmask, long{SIG_BLOCK}, &held_back, &before, sizeof before);
    if ((before & held_back) != 0) syscall(SYS_rt_sigpending, &pending, sizeof pending);

    while (!text.empty()) {
        const long written = syscall(SYS_write, long{file}, text.data(), text.size());
        if (written < 0 && errno != EINTR) break;
        if (written > 0) text.remove_prefix(written);
    }

    const os::KeepErrno keep_errno;
    if (!text.empty() && (errno == EPIPE || errno == EFBIG)) {
        const Signals ours = only(errno == EPIPE ? SIGPIPE : SIGXFSZ) & ~pending;
        const timespec at_once{};
        syscall(SYS_rt_sigtimedwait, &ours, nullptr, &at_once, sizeof ours);
    }
    syscall(SYS_rt_sigprocmask, long{SIG_SETMASK}, &before, nullptr, sizeof before);
    return text.empty();
}

bool has_standard_error() {
    if (was_closed_at_start || fileno(stderr) < 0) return false;
    return !keeps_to_first || standard_error() == first || isatty(STDERR_FILENO) != 0;
}

void keep_to_first_standard_error() {
    first = standard_error();
    keeps_to_first = true;
}

}  // namespace mlc
