// What the command prints.
#pragma once

#include <string>
#include <string_view>

namespace mlc::tools {

// The text, made safe to show on a terminal.
std::string printable(std::string_view text);

// Prints "memlocus: MESSAGE" on standard error, and returns `status`.
int fail(int status, std::string_view message);

// Returns `status`, or fails if standard output could not be written.
int finish_output(int status);

}  // namespace mlc::tools
