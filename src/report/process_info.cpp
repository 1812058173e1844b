#include <unistd.h>

#include <cstdlib>

#include "cuda/attach.hpp"
#include "report/render.hpp"

namespace mlc::report {
namespace {

std::optional<long> rank_from_launcher() {
    for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
        const char* text = std::getenv(name);
        if (text == nullptr || *text == '\0') continue;
        char* end = nullptr;
        const long number = std::strtol(text, &end, 10);
        if (*end == '\0' && number >= 0) return number;
    }
    return std::nullopt;
}

}  // namespace

ProcessInfo ProcessInfo::current() { return {getpid(), rank_from_launcher(), cuda::state()}; }

}  // namespace mlc::report
