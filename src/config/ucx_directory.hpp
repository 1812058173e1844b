#pragma once

#include <span>

namespace mlc::config {

// Writes the real path of the folder that holds this process's UCX: the one that is loaded, else
// the one that the program would get. Loads nothing. `folder` has room for PATH_MAX bytes.
[[nodiscard]] bool find_ucx_folder(std::span<char> folder);

}  // namespace mlc::config
