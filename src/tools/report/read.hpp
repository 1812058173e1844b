// Finds and reads the ranks' reports.
#pragma once

#include "tools/report/rank.hpp"

namespace mlc::tools::merged {

struct Skipped {
    std::string path;
    std::string reason;
};

struct Input {
    Sites sites;
    std::vector<Rank> ranks;
    std::vector<Skipped> skipped;
    std::vector<std::string> paths;  // of all that it has looked at
};

// Each path is a file, a directory, or "-" for reports on the lines of standard input. Throws if
// one does not exist.
Input read_reports(const std::vector<std::string>& paths);

}  // namespace mlc::tools::merged
