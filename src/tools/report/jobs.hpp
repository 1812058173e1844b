// Tells apart the runs whose reports lie in one directory.
#pragma once

#include "tools/report/rank.hpp"

namespace mlc::tools::merged {

using Job = std::vector<const Rank*>;  // in the order of their numbers

// The newest comes first. All the reports of 0.1 and 0.2 make one job, the last.
std::vector<Job> split_into_jobs(const std::vector<Rank>& ranks);

}  // namespace mlc::tools::merged
