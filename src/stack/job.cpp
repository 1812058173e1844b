#include "stack/job.hpp"

#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/digest.hpp"
#include "base/environment.hpp"

namespace mlc::stack {
namespace {

// A job's server on this node is the one that made the socket pair.
std::optional<std::uint64_t> pmi_job(const char* descriptor) {
    ucred server{};
    socklen_t size = sizeof server;
    struct stat pid_namespace {};
    const bool is_known = getsockopt(static_cast<int>(std::strtol(descriptor, nullptr, 10)),
                                     SOL_SOCKET, SO_PEERCRED, &server, &size) == 0 &&
                          server.pid != 0 && stat("/proc/self/ns/pid", &pid_namespace) == 0;
    const char* const spawned = std::getenv("PMI_SPAWNED");
    if (!is_known || (spawned != nullptr && std::strcmp(spawned, "0") != 0)) return std::nullopt;
    return mix_bits(pid_namespace.st_ino) + server.pid;
}

std::optional<std::uint64_t> pmix_job() {
    std::uint64_t id = 0;
    for (const char* name : {"PMIX_NAMESPACE", "PMIX_SERVER_URI2"}) {
        const char* const value = std::getenv(name);
        if (value == nullptr) return std::nullopt;
        id = digest(value, id);
    }
    return id;
}

}  // namespace

std::optional<Job> this_job(Launcher launcher) {
    const char* const pmi = launcher == Launcher::kPmiOrPmix ? std::getenv("PMI_FD") : nullptr;
    const char* const rank = std::getenv(pmi != nullptr ? "PMI_RANK" : "PMIX_RANK");
    const std::optional<std::uint64_t> id = pmi != nullptr ? pmi_job(pmi) : pmix_job();
    if (rank == nullptr || !id) return std::nullopt;
    return Job{*id, std::strtol(rank, nullptr, 10)};
}

long ranks_on_node() {
    for (const char* name : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}) {
        if (const std::optional<long> count = number_in(name)) return *count;
    }
    const char* const tasks = std::getenv("SLURM_GTIDS");  // such as "4,5,6,7"
    return tasks != nullptr ? std::ranges::count(std::string_view(tasks), ',') + 1 : 0;
}

bool spans_nodes() {
    for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
        if (const std::optional<long> count = number_in(name)) return *count > ranks_on_node();
    }
    return false;
}

}  // namespace mlc::stack
