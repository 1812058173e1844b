// Where the settings come from: the ucx.conf files that UCX reads, in its order, then the
// environment.
#pragma once

#include <cstddef>

#include "config/settings.hpp"

namespace mlc::config {

inline constexpr std::size_t kMaxFileSize = 1 << 20;

// Calls the loader and malloc.
void read_sources(Settings& settings);

// A missing file is skipped silently. A file that cannot be used is skipped with a warning.
void read_path(Settings& settings, const char* path);

}  // namespace mlc::config
