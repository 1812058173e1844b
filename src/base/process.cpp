#include "base/process.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/log.hpp"
#include "base/text.hpp"

namespace mlc {
namespace {

// False, with errno set, if the last cannot be made.
bool make_directories(const char* directory) {
    for (const char* slash = directory; (slash = std::strchr(slash + 1, '/')) != nullptr;)
        mkdir(Text::format("%.*s", static_cast<int>(slash - directory), directory).c_str(), 0777);
    return mkdir(directory, 0777) == 0 || errno == EEXIST;
}

}  // namespace

std::optional<long> number_in(const char* variable) {
    const char* text = std::getenv(variable);
    if (text == nullptr || *text == '\0') return std::nullopt;
    char* end = nullptr;
    const long number = std::strtol(text, &end, 10);
    return *end == '\0' && number >= 0 ? std::optional(number) : std::nullopt;
}

// The innermost launcher comes first: srun starts torchrun or Flux, whose ranks inherit its number.
std::optional<long> rank_from_launcher() {
    const bool is_torchrun = number_in("LOCAL_RANK") || number_in("WORLD_SIZE");
    if (is_torchrun && number_in("RANK")) return number_in("RANK");
    for (const char* name : {"OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "MVP_COMM_WORLD_RANK",
                             "MPIRUN_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID", "FLUX_TASK_RANK",
                             "PALS_RANKID", "ALPS_APP_PE", "SLURM_PROCID", "RANK"}) {
        if (const auto rank = number_in(name)) return rank;
    }
    return std::nullopt;
}

bool make_own_path(const char* directory, const char* extension, FilePath& path) {
    if (!make_directories(directory) || realpath(directory, path.data()) == nullptr) {
        log(MLC_LOG_WARN, "cannot write to %s: %s", directory, std::strerror(errno));
        path = {};
        return false;
    }
    const std::optional<long> rank = rank_from_launcher();
    const Text part = rank ? Text::format("rank%ld.", *rank) : Text();
    const std::size_t used = std::strlen(path.data());
    return std::snprintf(&path[used], path.size() - used, "/memlocus.%s%d.%s", part.c_str(),
                         getpid(), extension) > 0;
}

}  // namespace mlc
