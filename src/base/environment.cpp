#include "base/environment.hpp"

#include <cstdlib>
#include <initializer_list>

namespace mlc {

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

}  // namespace mlc
