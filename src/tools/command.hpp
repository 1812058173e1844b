// The subcommands of `memlocus`. Each takes the arguments after its name and returns the exit
// status.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace mlc::tools {

using Arguments = std::span<char* const>;  // followed by a null pointer, as argv is

int doctor(Arguments arguments);
int run(Arguments arguments);
int info(Arguments arguments);

// The text, made safe to show on a terminal.
std::string printable(std::string_view text);

// Prints "memlocus: MESSAGE" on standard error, and returns `status`.
int fail(int status, std::string_view message);

// Fails with status 2, and points to --help.
int usage_error(std::string_view message);

}  // namespace mlc::tools
