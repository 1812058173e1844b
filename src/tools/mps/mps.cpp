#include "tools/mps/mps.hpp"

#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>

#include "base/digest.hpp"
#include "stack/job.hpp"
#include "stack/mps.hpp"
#include "tools/mps/keeper.hpp"
#include "tools/output.hpp"

namespace mlc::tools::mps {
namespace {

using namespace std::chrono_literals;

std::uint64_t job_id() {
    for (const stack::Launcher launcher : {stack::Launcher::kPmiOrPmix, stack::Launcher::kPmix}) {
        if (const std::optional<stack::Job> job = stack::this_job(launcher)) return job->id;
    }
    const char* const job = std::getenv("SLURM_JOB_ID");
    const char* const step = std::getenv("SLURM_STEP_ID");
    if (job != nullptr && step != nullptr) return digest(step, digest(job));
    return mix_bits(getppid());
}

// Ranks in containers can share a keeper only if it sees their processes, and they its directory.
std::uint64_t keeper_name(const Group& group) {
    std::uint64_t name = digest(group.gpus.uuids, group.job);
    for (const char* path : {"/proc/self/ns/pid", "/tmp"}) {
        struct stat file {};
        if (stat(path, &file) == 0) name = mix_bits(mix_bits(name + file.st_dev) + file.st_ino);
    }
    return name;
}

// The first rank to take the name starts the keeper. Nothing comes from one that is just ending.
std::optional<std::string> ask_keeper(const Group& group) {
    const std::uint64_t name = keeper_name(group);
    Descriptor listener = listen_at(name);
    const Descriptor keeper = connect_to(name);
    if (trusted_peer(keeper.get()) == 0) return std::nullopt;
    if (listener) {
        detach(listener.get(), [&](int copy) { keep(Descriptor(copy), group); });
        listener = {};
    }
    return receive(keeper.get(), Clock::now() + group.time_to_start + 2min);
}

}  // namespace

void join() {
    const long ranks = stack::ranks_on_node();
    if (ranks == 1 || stack::has_mps_daemon()) return;
    if (getpid() == 1) {
        fail(0,
             "this rank runs without MPS: as process 1, it would inherit the daemon as its child");
        return;
    }

    const Clock::time_point start = Clock::now();
    const Gpus gpus = visible_gpus();
    if (gpus.count() == 0 || (ranks != 0 && ranks <= gpus.count())) return;
    // The server starts the driver too, so it gets longer where that is slow.
    const Group group{job_id(), ranks, gpus, 5s + 10 * (Clock::now() - start)};

    std::optional<std::string> answer = ask_keeper(group);
    if (!answer)
        wait_until(Clock::now() + 2s, [&] { return (answer = ask_keeper(group)).has_value(); });
    if (!answer) {
        fail(0, "this rank runs without MPS: it cannot reach the process that starts the daemon");
    } else if (answer->starts_with('/')) {
        become_client(*answer, gpus);
    } else if (!answer->empty()) {
        fail(0, *answer);
    }
}

}  // namespace mlc::tools::mps
