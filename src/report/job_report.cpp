// The ranks append to one file, which loses its name as soon as all have opened it. Each holds a
// read lock until it has written, so the one that then gets a write lock is the last. A rank that
// dies drops its lock, and writes a report of its own.
#include "report/job_report.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <cinttypes>
#include <cstdlib>

#include "base/descriptor.hpp"
#include "base/harmless_write.hpp"
#include "base/strings.hpp"
#include "base/text.hpp"
#include "report/output.hpp"

namespace mlc::report {
namespace {

constinit int file = -1;
constinit ino_t inode = 0;  // the program may close the descriptor, and use its number again

const char* merger() { return secure_getenv("_MEMLOCUS_MERGER"); }

Text path_of_file() {
    const ProcessInfo process = ProcessInfo::current();
    return Text::format("/dev/shm/memlocus-report.%u.%" PRIx64, geteuid(),
                        process.job_on_node.value_or(process.pid));
}

bool set_lock(int descriptor, short type) {
    flock whole{.l_type = type, .l_whence = SEEK_SET};
    return fcntl(descriptor, F_SETLK, &whole) == 0;
}

// It gets none of the rank's preloads and settings.
bool print_merged(int descriptor) {
    constexpr std::string_view kLibraries = "LD_LIBRARY_PATH=";
    std::array<char*, 2> variables{};
    for (char** variable = environ; *variable != nullptr; ++variable) {
        if (has_prefix(*variable, kLibraries)) variables[0] = *variable;
    }
    const std::array<const char*, 3> arguments{merger(), "-"};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, descriptor, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child = 0;
    const bool has_started =
        lseek(descriptor, 0, SEEK_SET) == 0 &&
        posix_spawn(&child, arguments[0], &actions, nullptr,
                    const_cast<char* const*>(arguments.data()), variables.data()) == 0;
    posix_spawn_file_actions_destroy(&actions);
    int status = 0;  // and so it stays, if the program reaps its children itself
    while (has_started && waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return has_started && status == 0;
}

}  // namespace

void join_job_report() {
    if (file >= 0 || merger() == nullptr || !prints_text()) return;
    const os::KeepErrno keep_errno;
    Descriptor opened(
        open(path_of_file().c_str(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600));
    struct stat status {};
    if (fstat(opened.get(), &status) != 0 || status.st_uid != geteuid() ||
        !set_lock(opened.get(), F_RDLCK))
        return;
    inode = status.st_ino;
    file = opened.release();
}

void close_job_report_to_newcomers() {
    const os::KeepErrno keep_errno;
    if (file >= 0) unlink(path_of_file().c_str());
}

void hand_in_job_report() {
    const os::KeepErrno keep_errno;
    struct stat status {};
    if (file < 0 || fstat(file, &status) != 0 || status.st_ino != inode) return;
    const Descriptor shared(std::exchange(file, -1));
    bool is_told = write(MLC_REPORT_JSON, shared.get()) == MLC_OK;
    set_lock(shared.get(), F_UNLCK);
    if (set_lock(shared.get(), F_WRLCK) && fstat(shared.get(), &status) == 0 &&
        status.st_size != 0 && has_standard_error()) {
        is_told = print_merged(shared.get()) && is_told;
        if (ftruncate(shared.get(), 0) != 0) return;
    }
    if (is_told) report_only_a_death();
}

}  // namespace mlc::report
