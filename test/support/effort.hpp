#pragma once

#include <algorithm>
#include <cstdlib>

namespace mlc::test {

// How many rounds of a random test to run. A sanitizer build takes fewer, by the factor in
// MLC_TEST_SLOWDOWN.
inline int rounds_for(int usual) {
    const char* const slowdown = std::getenv("MLC_TEST_SLOWDOWN");
    const long factor = slowdown != nullptr ? std::strtol(slowdown, nullptr, 10) : 1;
    return static_cast<int>(std::max(1L, usual / std::max(1L, factor)));
}

}  // namespace mlc::test
