// Where the settings come from: the ucx.conf files that UCX reads, in its order, then the
// environment.
#pragma once

#include <cstddef>

#include "base/function_ref.hpp"
#include "config/settings.hpp"

namespace mlc::config {

inline constexpr std::size_t kMaxFileSize = 1 << 20;

// Calls the loader and malloc.
void read_sources(Settings& settings);

// Visits each ucx.conf that exists, from the weakest to the strongest. False if memory ran out.
bool for_each_file(FunctionRef<void(const char* path)> visit);

// A missing file is skipped silently. A file that cannot be used is skipped with a warning.
void read_path(Settings& settings, const char* path);

}  // namespace mlc::config
