#include "report/process_info.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <string_view>

#include "base/bounded_wait.hpp"
#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "base/environment.hpp"
#include "base/text.hpp"
#include "cuda/attach.hpp"
#include "stack/job.hpp"

namespace mlc::report {
namespace {

constinit std::array<char, HOST_NAME_MAX + 1> host_name{};
constinit std::array<char, 1024> command_line{};
constinit Text job_name;
constinit std::optional<std::uint64_t> job_id;
constinit std::int64_t wall_start = 0;
constinit std::int64_t steady_start = 0;

// The launched process keeps an empty file at one of these descriptors, out of a script's way. A
// descendant reaches it through /proc and takes its permissions away. Nothing is left behind.
constexpr int kFirstMailbox = 100;
constexpr int kMailboxes = 8;
constinit int mailbox = -1;

void read_names() {
    gethostname(host_name.data(), host_name.size() - 1);
    const Descriptor file(syscall(SYS_openat, AT_FDCWD, "/proc/self/cmdline", O_CLOEXEC));
    const long length = syscall(SYS_read, file.get(), command_line.data(), command_line.size() - 1);
    if (length > 0)
        std::replace(command_line.begin(), command_line.begin() + length - 1, '\0', ' ');
}

// Hydra may have been started by srun, on some of its nodes.
void read_job() {
    const auto slurm_job = number_in("SLURM_JOB_ID");
    const auto slurm_step = number_in("SLURM_STEP_ID");
    if (const char* const name = std::getenv("PMIX_NAMESPACE")) {
        job_name = Text::format("%s", name);
    } else if (slurm_job && slurm_step && !number_in("MPI_LOCALNRANKS")) {
        job_name = Text::format("Slurm %ld.%ld", *slurm_job, *slurm_step);
    }
    if (const auto job = stack::this_job(stack::Launcher::kPmiOrPmix)) job_id = job->id;
    wall_start = nanoseconds_now(CLOCK_REALTIME);
    steady_start = nanoseconds_now();
}

bool is_mailbox(const Text& path) {
    std::array<char, 64> target{};
    return readlink(path.c_str(), target.data(), target.size() - 1) > 0 &&
           std::string_view(target.data()).starts_with("/memfd:memlocus-launched");
}

}  // namespace

ProcessInfo ProcessInfo::current(Ending ending) {
    static constinit std::atomic<bool> is_reading{false};
    static constinit std::atomic<bool> has_read{false};
    if (!is_reading.exchange(true)) {
        read_names();
        read_job();
        has_read = true;
    }
    wait_for_a_while([] { return has_read.load(); });
    return {getpid(),         rank_from_launcher(),
            host_name.data(), command_line.data(),
            cuda::state(),    ending,
            job_name.c_str(), job_id,
            wall_start,       nanoseconds_now() - steady_start};
}

bool is_descendant() { return number_in("_MEMLOCUS_LAUNCHED").value_or(getpid()) != getpid(); }

void listen_for_descendants() {
    if (number_in("_MEMLOCUS_LAUNCHED") != getpid()) return;
    const Descriptor file(memfd_create("memlocus-launched", MFD_CLOEXEC));
    mailbox = fcntl(file.get(), F_DUPFD_CLOEXEC, kFirstMailbox);
}

void tell_launched_process() {
    static constinit std::atomic<bool> has_told{false};
    if (has_told.exchange(true) || !is_descendant()) return;
    const os::KeepErrno keep_errno;
    const long launched = number_in("_MEMLOCUS_LAUNCHED").value_or(0);
    for (int number = kFirstMailbox; number < kFirstMailbox + kMailboxes; ++number) {
        const Text path = Text::format("/proc/%ld/fd/%d", launched, number);
        if (is_mailbox(path)) chmod(path.c_str(), 0);
    }
}

bool has_heard_from_descendant() {
    struct stat status {};
    return fstat(mailbox, &status) == 0 && (status.st_mode & ACCESSPERMS) == 0;
}

}  // namespace mlc::report
