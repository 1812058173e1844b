// Where the settings come from: the ucx.conf files that UCX reads, in its order, then the
// environment.
#pragma once

#include <cstddef>

#include "config/settings.hpp"

namespace mlc::config {

inline constexpr std::size_t kMaxFileSize = 1 << 20;

// Calls the loader and malloc.
void read_sources(Settings& settings);

// A file that is absent is passed over in silence, one that cannot be used with a warning.
void read_path(Settings& settings, const char* path);

}  // namespace mlc::config
