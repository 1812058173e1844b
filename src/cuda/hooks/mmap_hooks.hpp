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

// Gives the territory up if an address that the driver handed out lies outside it.
void prove_territory(Range range);

// How often the driver has unmapped anything.
std::uint64_t unmap_count();

}  // namespace mlc::cuda
