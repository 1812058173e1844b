// Keeps the territory, by watching libcuda's own calls of mmap, mremap and munmap.
#pragma once

#include <array>
#include <optional>

#include "base/range.hpp"
#include "base/text.hpp"
#include "cuda/driver.hpp"

namespace mlc::cuda {

// Redirects the driver's imports and takes in what it has mapped already, or says why it could not.
[[nodiscard]] std::optional<Text> watch_territory(const Driver& cuda);

inline constexpr std::array kTerritoryImports{"mmap", "mmap64", "mremap", "munmap"};
bool is_watched(std::size_t import);

}  // namespace mlc::cuda
