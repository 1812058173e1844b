// The job that a launcher has started this process in, as far as it can be known before MPI starts.
#pragma once

#include <cstdint>
#include <optional>

#include "base/private.hpp"

namespace mlc::stack {

enum class Launcher { kPmix, kPmiOrPmix };

struct Job {
    std::uint64_t id;  // the same in the job's ranks on this node, and in no other process
    long rank;
};

// Nothing under a launcher that names no job.
MLC_PRIVATE std::optional<Job> this_job(Launcher launcher);

// 0 if no launcher says.
MLC_PRIVATE long ranks_on_node();

// False if no launcher says.
bool spans_nodes();

}  // namespace mlc::stack
