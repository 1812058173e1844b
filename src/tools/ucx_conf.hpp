// A ucx.conf as UCX 1.22 reads it. memlocus's own reader, in src/config, accepts more.
#pragma once

#include <string>
#include <vector>

namespace mlc::tools {

struct UcxAssignment {
    std::string source;  // "PATH:LINE", with lines counted as memlocus counts them
    std::string name;
    std::string value;
    bool is_continuation = false;  // an indented line, which replaces the value of the name above
    bool is_skipped = false;       // its section is not for this machine, or memlocus cannot tell
};

// In the file's order. Empty unless it is a regular file that can be read.
std::vector<UcxAssignment> read_as_ucx(const std::string& path);

}  // namespace mlc::tools
