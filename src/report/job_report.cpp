// The ranks append to one file, which loses its name as soon as all have opened it. Each holds a
// read lock until it has written, so a write lock shows that the file is complete. Whoever prints
// it empties it. A rank that ends before that writes a report of its own.
#include "report/job_report.hpp"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <cinttypes>
#include <csignal>
#include <cstdlib>
#include <tuple>

#include "base/descriptor.hpp"
#include "base/harmless_write.hpp"
#include "base/strings.hpp"
#include "base/text.hpp"
#include "report/output.hpp"

// The sanitizers take `clone` for a fork.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int __clone(int (*function)(void*), void* stack, int flags, void* argument, ...);

namespace mlc::report {
namespace {

constinit int file = -1;
constinit std::atomic<bool> has_name{false};
constinit ino_t inode = 0;  // the program may close the descriptor, and use its number again

// From the start, since the program may clear its variables.
constinit const char* merger = nullptr;
constinit char* library_path = nullptr;  // with its name

enum Byte : off_t { kWriters, kPrinter };

Text path_of_file() {
    const ProcessInfo process = ProcessInfo::current();
    return Text::format("/dev/shm/memlocus-report.%u.%" PRIx64, geteuid(),
                        process.job_on_node.value_or(process.pid));
}

bool set_lock(int descriptor, Byte byte, short type) {
    flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(descriptor, byte == kPrinter ? F_SETLKW : F_SETLK, &range) == 0;
}

std::optional<off_t> size_of_file() {
    struct stat status {};
    if (fstat(file, &status) != 0 || status.st_ino != inode) return std::nullopt;
    return status.st_size;
}

// Job scripts often keep only one rank's output.
bool has_audience() {
    struct stat error {};
    struct stat null {};
    return has_standard_error() && fstat(STDERR_FILENO, &error) == 0 &&
           !(stat("/dev/null", &null) == 0 && S_ISCHR(error.st_mode) &&
             error.st_rdev == null.st_rdev);
}

// It gets none of the rank's preloads and settings.
int run_merger(void* signal_mask) {
    const std::array<const char*, 3> arguments{merger, "-"};
    const std::array<char*, 2> variables{library_path};
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, static_cast<sigset_t*>(signal_mask));
    pid_t child = 0;
    int status = 0;  // and so it stays, if the program ignores SIGCHLD
    if (dup2(file, STDIN_FILENO) < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0 ||
        posix_spawn(&child, merger, nullptr, &attributes,
                    const_cast<char* const*>(arguments.data()), variables.data()) != 0)
        return 1;
    waitpid(child, &status, 0);
    return status != 0 ? 1 : 0;
}

// The merger's parent is a process that signals nobody as it ends, so the rank gets no SIGCHLD.
bool print_merged() {
    alignas(16) static constinit std::array<char, 64 << 10> stack{};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    lseek(file, 0, SEEK_SET);
    const pid_t parent = __clone(run_merger, stack.end(), CLONE_VM | CLONE_VFORK, &before);
    int status = 1;
    if (parent > 0) waitpid(parent, &status, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return status == 0;
}

void print_if_complete() {
    if (!set_lock(file, kPrinter, F_WRLCK)) return;
    if (size_of_file() > 0 && has_audience() && set_lock(file, kWriters, F_WRLCK)) {
        if (print_merged()) std::ignore = ftruncate(file, 0);
        set_lock(file, kWriters, F_UNLCK);
    }
    set_lock(file, kPrinter, F_UNLCK);
}

}  // namespace

void join_job_report() {
    merger = secure_getenv("_MEMLOCUS_MERGER");
    if (file >= 0 || merger == nullptr || !prints_text()) return;
    for (char** variable = environ; *variable != nullptr; ++variable) {
        if (has_prefix(*variable, "LD_LIBRARY_PATH=")) library_path = *variable;
    }
    const os::KeepErrno keep_errno;
    Descriptor opened(
        open(path_of_file().c_str(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600));
    struct stat status {};
    if (fstat(opened.get(), &status) != 0 || status.st_uid != geteuid() ||
        !set_lock(opened.get(), kWriters, F_RDLCK))
        return;
    inode = status.st_ino;
    file = opened.release();
    has_name = true;
}

void close_job_report_to_newcomers() {
    const os::KeepErrno keep_errno;
    if (has_name.exchange(false)) unlink(path_of_file().c_str());
}

void hand_in_job_report() {
    const os::KeepErrno keep_errno;
    if (file < 0 || !size_of_file()) return;
    if (write(MLC_REPORT_JSON, file) != MLC_OK) return Descriptor::close(file);
    set_lock(file, kWriters, F_UNLCK);
    print_if_complete();
}

void leave_job_report() {
    const os::KeepErrno keep_errno;
    if (file < 0 || !size_of_file()) return;
    print_if_complete();
    if (size_of_file() == 0) report_only_a_death();
    Descriptor::close(file);
}

}  // namespace mlc::report
