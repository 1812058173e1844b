#include "share/ranks.hpp"

#include <charconv>
#include <cstdlib>
#include <initializer_list>
#include <string_view>

namespace mlc::share {
namespace {

constexpr unsigned kMostRanks = 4096;

std::string_view variable(const char* name) {
    const char* const value = std::getenv(name);
    return value != nullptr ? value : "";
}

bool take(std::string_view& text, std::string_view prefix) {
    const bool found = text.starts_with(prefix);
    if (found) text.remove_prefix(prefix.size());
    return found;
}

std::optional<unsigned> take_number(std::string_view& text) {
    unsigned number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc()) return std::nullopt;
    text.remove_prefix(end - text.begin());
    return number;
}

std::optional<unsigned> number_in(const char* name) {
    std::string_view text = variable(name);
    const std::optional<unsigned> number = take_number(text);
    return text.empty() ? number : std::nullopt;
}

// The first of `job_names` must be set. The others make a collision between jobs less likely.
std::optional<Ranks> ranks_of(std::optional<unsigned> own, std::optional<unsigned> count,
                              std::initializer_list<const char*> job_names) {
    if (!own || !count || *own >= *count || *count > kMostRanks ||
        variable(*job_names.begin()).empty()) {
        return std::nullopt;
    }
    Stamp job = 0;
    for (const char* name : job_names)
        job = stamp_of(std::as_bytes(std::span(variable(name))), job);
    return Ranks{job, *count, own};
}

std::optional<Ranks> from_open_mpi() {
    return ranks_of(number_in("OMPI_COMM_WORLD_LOCAL_RANK"),
                    number_in("OMPI_COMM_WORLD_LOCAL_SIZE"),
                    {"PMIX_NAMESPACE", "PMIX_SERVER_URI2"});
}

// Slurm writes the tasks of each node as "4(x3),2".
std::optional<unsigned> tasks_on_node(std::string_view list, unsigned node) {
    do {
        const std::optional<unsigned> tasks = take_number(list);
        std::optional<unsigned> nodes = 1;
        if (take(list, "(x")) {
            nodes = take_number(list);
            if (!take(list, ")")) return std::nullopt;
        }
        if (!tasks || !nodes) return std::nullopt;
        if (node < *nodes) return tasks;
        node -= *nodes;
    } while (take(list, ","));
    return std::nullopt;
}

// A step with one task on the node may be another launcher's daemon, whose ranks inherit these
// variables. The parts of a heterogeneous job do not count each other.
std::optional<Ranks> from_slurm() {
    const std::optional<unsigned> node = number_in("SLURM_NODEID");
    if (!node || !variable("SLURM_HET_SIZE").empty()) return std::nullopt;
    const auto count = tasks_on_node(variable("SLURM_STEP_TASKS_PER_NODE"), *node);
    if (count == 1) return std::nullopt;
    return ranks_of(number_in("SLURM_LOCALID"), count, {"SLURM_STEP_ID", "SLURM_JOB_ID"});
}

}  // namespace

Ranks Ranks::from_launcher() {
    if (const std::optional<Ranks> ranks = from_open_mpi()) return *ranks;
    return from_slurm().value_or(Ranks{});
}

}  // namespace mlc::share
