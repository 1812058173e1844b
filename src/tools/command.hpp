// The subcommands of `memlocus`. Each takes the arguments after its name and returns the exit
// status.
#pragma once

#include <span>
#include <string_view>

namespace mlc::tools {

using Arguments = std::span<char* const>;  // followed by a null pointer, as argv is

int run(Arguments arguments);
int info(Arguments arguments);

// Prints "memlocus: MESSAGE" on standard error, and returns `status`.
int fail(int status, std::string_view message);

// Fails with status 2, and points to --help.
int usage_error(std::string_view message);

}  // namespace mlc::tools
