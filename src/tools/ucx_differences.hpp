// The settings that UCX 1.22 reads differently from memlocus, in this directory and environment.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "memlocus.h"

namespace mlc::tools {

struct UcxDifference {
    std::string source;  // "environment", or "PATH:LINE"
    std::string setting;
    std::string reason;
};

// A line that a later one overrides for both has no effect, and is left out.
std::vector<UcxDifference> find_ucx_differences(std::span<const mlc_setting_t> settings);

}  // namespace mlc::tools
