// The files that a process names after itself.
#pragma once

#include <array>
#include <climits>

namespace mlc {

using FilePath = std::array<char, PATH_MAX + 64>;

// Makes the directory, and gives DIRECTORY/memlocus.rankN.PID.EXTENSION as an absolute path, since
// the program may change its directory. False, with a warning and an empty path, if it cannot.
bool make_own_path(const char* directory, const char* extension, FilePath& path);

}  // namespace mlc
