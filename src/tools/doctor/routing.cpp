// Whether routing will be in effect, which ways it will choose, and which problems it takes away.
#include <algorithm>

#include "route/way.hpp"
#include "tools/doctor/diagnosis.hpp"

namespace mlc::tools {
namespace {

using route::Memory;
using stack::Transport, stack::Use;

#ifdef HAVE_ENTRY_PATCHES
constexpr bool kHasEntryPatches = true;
#else
constexpr bool kHasEntryPatches = false;
#endif

struct Sort {
    const char* key;
    const char* label;
    Memory memory;
    bool is_contiguous = true;
};

constexpr Sort kSorts[] = {
    {"plain", "plain, used often", Memory::kEstablished},
    {"plain_new", "plain, still new", Memory::kNew},
    {"pool", "pool or VMM", Memory::kUnshareable},
    {"managed", "managed, on the GPU", Memory::kManagedOnGpu},
    {"managed_on_cpu", "managed, on the CPU", Memory::kManagedOnCpu},
    {"strided", "strided", Memory::kEstablished, false},
};

void list_ways(Diagnosis& diagnosis) {
    for (const Sort& sort : kSorts) {
        route::Message message{sort.memory, Use::kMessage, sort.is_contiguous, route::kLongMessage};
        message.is_ipc_guarded = diagnosis.mode.find("bistro") != std::string::npos;
        Ways ways{sort.key, sort.label, {}};
        for (const Candidate& candidate : diagnosis.candidates) {
            ways.names.push_back(name_of(choose(message, candidate.abilities).way));
        }
        diagnosis.ways.push_back(ways);
    }
}

// A setting that turns CUDA off stays a problem under routing, since its cure is at hand.
void judge_lacks_of_cuda(Diagnosis& diagnosis, bool is_routed) {
    const auto has = [&](Transport transport) {
        return std::ranges::any_of(diagnosis.candidates, [&](const Candidate& candidate) {
            return candidate.abilities.transport == transport;
        });
    };
    const bool is_covered = is_routed && (has(Transport::kNone) || has(Transport::kUcxAlone));
    for (Finding& finding : diagnosis.findings) {
        const bool is_unbuilt = finding.code.ends_with("-without-cuda");
        if (!finding.is_problem || !(is_unbuilt || finding.code.ends_with("-cuda-off"))) continue;
        if (!is_covered) {
            finding.summary += " So a GPU buffer may crash the job.";
            continue;
        }
        finding.summary += has(Transport::kUcxAlone) ? " So some" : " So";
        finding.summary += " GPU messages go through the host, which is slower than IPC.";
        finding.is_problem = !is_unbuilt;
    }
}

const char* obstacle_to_routing(const Diagnosis& diagnosis, bool is_switched_off) {
    if (diagnosis.mpi.name.empty()) return "there is no MPI";
    if (diagnosis.candidates.empty())
        return "an MPI or a transport that is not known keeps its ways";
    if (!kHasEntryPatches) return "memlocus was built without Zydis";
    return is_switched_off ? "MEMLOCUS_ZERO_COPY is no" : nullptr;
}

}  // namespace

void examine_routing(Diagnosis& diagnosis, bool is_switched_off) {
    const char* const obstacle = obstacle_to_routing(diagnosis, is_switched_off);
    const bool is_routed = obstacle == nullptr;
    diagnosis.services.push_back(
        {"routing", is_routed,
         is_routed ? "gives each GPU buffer of an MPI call its way" : obstacle});
    judge_lacks_of_cuda(diagnosis, is_routed);
    if (!is_routed) return;
    list_ways(diagnosis);
    std::erase_if(diagnosis.findings,
                  [](const Finding& finding) { return finding.code == "mpi-reductions-off"; });
}

}  // namespace mlc::tools
