// The runtime API's ways. They are compiled once for the simulated runtime and once by nvcc, so
// nothing of either shows here.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tools/check/way.hpp"

namespace mlc::test {

std::span<const tools::Way> runtime_ways();

// The way called `only`, or all if that is empty. The driver's come first: once the runtime holds
// the primary context, no release is the last. If their buffers are to live `at_once`, only the
// last way may end that context, so the others that do are left out.
inline std::vector<tools::Way> choose_ways(std::string_view only, bool at_once) {
    std::vector<tools::Way> ways;
    for (const auto family : {tools::driver_ways(), runtime_ways()}) {
        for (const tools::Way& way : family) {
            const bool clashes = at_once && way.reach == tools::Reach::kPrimaryContext &&
                                 &way != &runtime_ways().back();
            if (only.empty() ? !clashes && !way.only_by_name : way.name == only)
                ways.push_back(way);
        }
    }
    return ways;
}

}  // namespace mlc::test
