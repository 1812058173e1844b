#pragma once

#include <cstdint>

namespace mlc {

// A product with this has high bits that depend on all of the other factor.
constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

}  // namespace mlc
