#pragma once

#include <span>

namespace mlc::config {

// Writes the real path of the directory that holds this process's UCX: the one that is loaded, else
// the one that the program would get. Loads nothing. `directory` has room for PATH_MAX bytes.
[[nodiscard]] bool find_ucx_directory(std::span<char> directory);

}  // namespace mlc::config
