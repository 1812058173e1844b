// Reads a program's DT_NEEDED entries before it is started.
#pragma once

#include <string>
#include <vector>

namespace mlc::tools {

// The shared libraries that `program`, found as execvp would find it, names itself. Empty for
// anything except a readable, dynamically linked 64-bit ELF file.
std::vector<std::string> needed_libraries(const std::string& program);

// The two halves of that. The first gives "" if there is no such program.
std::string find_program(const std::string& program);
std::vector<std::string> libraries_named_in(const std::string& path);

}  // namespace mlc::tools
