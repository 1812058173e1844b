#include "tools/mps/daemon.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "stack/mps.hpp"
#include "tools/elf_file.hpp"

namespace mlc::tools::mps {
namespace {

const char* const kControl = "nvidia-cuda-mps-control";
constexpr std::chrono::seconds kTimeToEnd{2};

// The daemon looks for its server on the PATH too.
std::string find_control() {
    const char* const path = std::getenv("PATH");
    const std::string start = path != nullptr ? path + std::string(":") : "";
    setenv("PATH", (start + "/usr/local/nvidia/bin:/usr/bin").c_str(), 1);
    return find_program(kControl);
}

// Not in TMPDIR, which may be too long for a socket's path, or on a file system that has none.
std::string make_directory() {
    for (std::string name : {"/tmp/memlocus-mps-XXXXXX", "/dev/shm/memlocus-mps-XXXXXX"}) {
        if (mkdtemp(name.data()) != nullptr) return name;
    }
    return "";
}

// Reaps those that have ended.
bool has_members(pid_t group) {
    pid_t ended = 0;
    while ((ended = waitpid(-group, nullptr, WNOHANG)) > 0) {
    }
    return ended == 0;
}

}  // namespace

// In the foreground, the daemon stays our child, and its server stays in its process group.
void Daemon::spawn(const std::string& program) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    group_ = fork();
    if (group_ > 0) setpgid(group_, group_);
    if (group_ != 0) return;

    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGTERM, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    const int output = open((directory_ + "/output").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    for (const int standard : {STDOUT_FILENO, STDERR_FILENO}) dup2(output, standard);
    unsetenv("LD_PRELOAD");
    setenv(stack::kMpsDirectoryVariable, directory_.c_str(), 1);
    setenv("CUDA_MPS_LOG_DIRECTORY", directory_.c_str(), 1);
    execl(program.c_str(), program.c_str(), "-f", nullptr);
    std::perror(nullptr);
    _exit(1);
}

std::string Daemon::last_words() const {
    std::ifstream output(directory_ + "/output");
    std::string last;
    for (std::string line; std::getline(output, line);) {
        if (!line.empty()) last = ": " + line.substr(0, 200);
    }
    return last;
}

std::string Daemon::start(const Gpus& gpus, Clock::time_point deadline) {
    const std::string program = find_control();
    if (program.empty()) return kControl + std::string(" is not on the PATH");
    directory_ = make_directory();
    if (directory_.empty()) return "neither /tmp nor /dev/shm takes a new directory";
    spawn(program);

    std::string problem;
    const auto has_ended = [&] { return !has_members(group_); };
    if (group_ < 0) {
        problem = std::string("fork: ") + std::strerror(errno);
    } else if (!wait_until(deadline, [&] {
                   return has_ended() || stack::has_mps_daemon(directory_.c_str());
               })) {
        problem = program + " hangs";
    } else {
        if (!has_ended()) problem = try_client(directory_, gpus, deadline);
        if (has_ended()) problem = program + " ended" + last_words();
    }
    if (!problem.empty()) stop();
    return problem;
}

// No client is left, so nothing is gained by the command `quit`, which may hang.
void Daemon::stop() {
    for (const int signal : {SIGTERM, SIGKILL}) {
        if (group_ <= 0 || !has_members(group_)) break;
        kill(-group_, signal);
        wait_until(Clock::now() + kTimeToEnd, [&] { return !has_members(group_); });
    }
    group_ = 0;
    std::error_code ignored;
    if (!directory_.empty()) std::filesystem::remove_all(directory_, ignored);
    directory_.clear();
}

}  // namespace mlc::tools::mps
