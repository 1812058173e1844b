#include "hook/other_threads.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstring>
#include <ctime>
#include <string_view>

#include "base/log.hpp"
#include "base/os.hpp"
#include "base/thread_id.hpp"
#include "hook/mmap_vector.hpp"

namespace mlc::hook {
namespace {

using Duration = std::chrono::nanoseconds;

// Thousands of times what it takes to get from an import slot into the kernel.
constexpr Duration kEnoughCpuTime = std::chrono::milliseconds(1);
constexpr std::chrono::seconds kTimeout(3);

struct Thread {
    pid_t id;
    Duration cpu_time_at_start;
};

std::optional<Duration> read_clock(clockid_t clock) {
    timespec time{};
    if (clock_gettime(clock, &time) != 0) return std::nullopt;
    return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

Duration now() { return read_clock(CLOCK_MONOTONIC).value_or(Duration{}); }

// The CPU time that a thread has used; nothing once it has exited. The kernel names that clock by
// the complement of the thread's id, above three bits that say "one thread, scheduler's count".
std::optional<Duration> cpu_time_of(pid_t thread) {
    return read_clock(static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | 6));
}

std::optional<long> leading_number(std::string_view text) {
    long number = 0;
    const auto result = std::from_chars(text.data(), text.data() + text.size(), number);
    return result.ec == std::errc{} ? std::optional(number) : std::nullopt;
}

// The beginning of one of a thread's files in /proc; empty if it cannot be read.
class TaskFile {
  public:
    TaskFile(pid_t thread, const char* name) {
        char path[64];
        std::snprintf(path, sizeof path, "/proc/self/task/%d/%s", thread, name);
        const int file = open(path, O_RDONLY | O_CLOEXEC);
        if (file < 0) return;
        length_ = static_cast<std::size_t>(std::max(read(file, buffer_, sizeof buffer_), 0L));
        close(file);
    }

    std::string_view text() const { return {buffer_, length_}; }

    // A stat file from field `number` on. The second is a name, in brackets, that may hold
    // anything.
    std::string_view from_field(int number) const {
        std::string_view rest = text();
        rest.remove_prefix(std::min(rest.rfind(')'), rest.size()));
        for (int field = 2; field < number; ++field) {
            const std::size_t space = rest.find(' ');
            if (space == std::string_view::npos) return {};
            rest.remove_prefix(space + 1);
        }
        return rest;
    }

  private:
    char buffer_[512];
    std::size_t length_ = 0;
};

constexpr int kStateField = 3;
constexpr int kThreadCountField = 20;

std::optional<long> thread_count() {
    return leading_number(TaskFile(thread_id(), "stat").from_field(kThreadCountField));
}

void read_task_directory(MmapVector<Thread>& threads) {
    const int directory = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) return;
    alignas(dirent64) char buffer[512];
    for (long size = 0; (size = syscall(SYS_getdents64, directory, buffer, sizeof buffer)) > 0;) {
        for (long offset = 0; offset < size;) {
            const char* const entry = buffer + offset;
            decltype(dirent64::d_reclen) length = 0;
            std::memcpy(&length, entry + offsetof(dirent64, d_reclen), sizeof length);
            offset += length;

            const auto id =
                static_cast<pid_t>(leading_number(entry + offsetof(dirent64, d_name)).value_or(0));
            if (id == 0) continue;
            if (const std::optional<Duration> work = cpu_time_of(id)) threads.add({id, *work});
        }
    }
    close(directory);
}

// The directory skips entries when threads exit while it is read. So read the kernel's thread count
// afterwards: the list is complete if that many of its threads are still alive.
bool list_threads(MmapVector<Thread>& threads) {
    threads.clear();
    read_task_directory(threads);
    const std::optional<long> count = thread_count();
    const auto is_alive = [](const Thread& thread) { return cpu_time_of(thread.id).has_value(); };
    return count == std::count_if(threads.begin(), threads.end(), is_alive);
}

bool is_blocked_elsewhere(pid_t thread) {
    const TaskFile call(thread, "syscall");
    // It says "running", or -1 for a thread that is stopped or in a page fault, or a call's number.
    const long number = leading_number(call.text()).value_or(-1);
    if (number >= 0) return number != SYS_mmap && number != SYS_mremap && number != SYS_munmap;

    const TaskFile stat(thread, "stat");
    const std::string_view state = stat.from_field(kStateField);
    // The mapping calls sleep uninterruptibly, which is not state S.
    return state.starts_with('Z') || (call.text().empty() && state.starts_with('S'));
}

bool is_past_import_slots(const Thread& thread) {
    const std::optional<Duration> work = cpu_time_of(thread.id);
    return !work || *work - thread.cpu_time_at_start >= kEnoughCpuTime ||
           is_blocked_elsewhere(thread.id);
}

}  // namespace

bool is_only_thread() {
    const os::KeepErrno keep_errno;
    return thread_count() == 1;
}

std::optional<Text> await_calls_in_flight() {
    const os::KeepErrno keep_errno;
    const std::optional<long> count = thread_count();
    if (!count) return Text::format("/proc/self/task cannot be read");
    if (count == 1) return std::nullopt;

    MLC_TRACE_LOG("waiting for %ld other threads to finish any mapping call", *count - 1);
    const Duration deadline = now() + kTimeout;
    MmapVector<Thread> threads;
    while (!list_threads(threads)) {
        if (now() > deadline) return Text::format("the threads could not be listed");
        sched_yield();
    }
    const pid_t self = thread_id();
    for (const Thread& thread : threads) {
        while (thread.id != self) {
            // Read the clock first, so that a delay of this thread cannot cause a timeout.
            const bool late = now() > deadline;
            if (is_past_import_slots(thread)) break;
            if (late) {
                return Text::format("thread %d may still be in a mapping call after %ld s",
                                    thread.id, static_cast<long>(kTimeout.count()));
            }
            sched_yield();
        }
    }
    return std::nullopt;
}

}  // namespace mlc::hook
