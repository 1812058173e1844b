// Reads the ranks' files.
#pragma once

#include <string>

#include "tools/report/summary.hpp"

namespace mlc::tools::merged {

// Adds the reports in these files and directories to the summary, each file once. One that is
// no report adds nothing but its name and the reason. Throws if a path leads nowhere. Returns
// every path that it came upon.
std::vector<std::string> read_reports(const std::vector<std::string>& paths, Summary& summary);

}  // namespace mlc::tools::merged
