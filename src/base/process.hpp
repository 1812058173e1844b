// Which process of a job this is, and the files that it names after itself.
#pragma once

#include <array>
#include <climits>
#include <optional>

namespace mlc {

// The variable's value, if that is a whole number and not negative.
std::optional<long> number_in(const char* variable);

std::optional<long> rank_from_launcher();

using FilePath = std::array<char, PATH_MAX + 64>;

// Makes the directory, and gives DIRECTORY/memlocus.rankN.PID.EXTENSION as an absolute path, since
// the program may change its directory. False, with a warning and an empty path, if it cannot.
bool make_own_path(const char* directory, const char* extension, FilePath& path);

}  // namespace mlc
