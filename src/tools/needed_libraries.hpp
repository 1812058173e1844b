// Reads a program's DT_NEEDED entries before it is started.
#pragma once

#include <string>
#include <vector>

namespace mlc::tools {

// The shared libraries that `program`, found as execvp would find it, names itself. Empty for
// anything except a readable, dynamically linked 64-bit ELF file.
std::vector<std::string> needed_libraries(const std::string& program);

}  // namespace mlc::tools
