// memlocus-report, which is installed beside this program.
#pragma once

#include <string>

namespace mlc::tools {

struct Merger {
    std::string path;
    std::string obstacle;  // empty if it can be run
};

Merger find_merger();

}  // namespace mlc::tools
