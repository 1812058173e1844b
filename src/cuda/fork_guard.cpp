#include "cuda/fork_guard.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstring>

#include "base/bounded_wait.hpp"
#include "base/descriptor.hpp"
#include "base/state_lock.hpp"
#include "cuda/describe.hpp"
#include "event/subscriptions.hpp"
#include "track/finish_call.hpp"
#include "track/mode.hpp"

namespace mlc::cuda {
namespace {

// Each side raises its own count before it reads the other's, so at least one sees the other.
constinit std::atomic<int> delays{0};
constinit std::atomic<int> forks{0};

// A thread that delays or makes a fork may open a library, and must not then wait for that fork.
constinit thread_local int depth = 0;

// cuInit opens one of these for good, and a child inherits it. True also if we cannot tell.
bool holds_cuda_device() {
    const Descriptor directory(
        syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_DIRECTORY | O_CLOEXEC));
    alignas(dirent64) char entries[512];
    long size = 0;
    while ((size = syscall(SYS_getdents64, directory.get(), entries, sizeof entries)) > 0) {
        for (const char* next = entries; next < entries + size;) {
            const auto* entry = reinterpret_cast<const dirent64*>(next);
            next += entry->d_reclen;
            char path[64] = {};
            if (readlinkat(directory.get(), entry->d_name, path, sizeof path - 1) < 0) continue;
            if (std::strstr(path, "/dev/nvidia-uvm") != nullptr ||
                std::strstr(path, "/dev/dxg") != nullptr)
                return true;
        }
    }
    return size < 0;
}

// Whether this process was forked, and has not called exec since.
bool is_forked() {
    constexpr unsigned kForkNoExec = 0x40;  // the kernel's PF_FORKNOEXEC
    const Descriptor file(syscall(SYS_openat, AT_FDCWD, "/proc/self/stat", O_CLOEXEC));
    char text[256] = {};
    if (syscall(SYS_read, file.get(), text, sizeof text - 1) <= 0) return false;
    const char* after_name = std::strrchr(text, ')');
    unsigned flags = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel writes the number
    if (after_name != nullptr) std::sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags);
    return (flags & kForkNoExec) != 0;
}

// Without hooks on the driver's mappings, we may not have seen the parent start CUDA.
void look_for_parents_cuda() {
    const os::KeepErrno keep_errno;
    if (!track::mode().territory_proven && holds_cuda_device()) note_driver_was_started();
}

void before_fork() MLC_UNANALYSED {
    ++depth;
    ++forks;
    wait_for_a_while([] { return delays.load() <= 0; });
    state_lock.lock();
}

void in_parent() MLC_UNANALYSED {
    state_lock.unlock();
    --forks;
    --depth;
}

void in_child() MLC_UNANALYSED {
    event::forget_other_threads();
    track::abandon_calls_of_other_threads();
    forbid_queries_if_driver_used();
    state_lock.unlock();
    delays.store(0);
    forks.store(0);
    --depth;
    look_for_parents_cuda();
}

// Early, so that the handlers of those who call us are run outside ours.
[[gnu::constructor(101)]] void guard_against_fork() {
    pthread_atfork(before_fork, in_parent, in_child);
    const os::KeepErrno keep_errno;
    if (is_forked()) look_for_parents_cuda();  // we are being loaded after the fork
}

}  // namespace

ForkDelay::ForkDelay() {
    for (bool patient = depth++ == 0; ++delays, patient && forks.load() != 0;) {
        --delays;
        patient = wait_for_a_while([] { return forks.load() == 0; });
    }
}

ForkDelay::~ForkDelay() {
    --delays;
    --depth;
}

}  // namespace mlc::cuda
