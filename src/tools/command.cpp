#include "tools/command.hpp"

#include <cstdio>
#include <string>

#include "base/escape.hpp"

namespace mlc::tools {

std::string printable(std::string_view text) {
    std::string result;
    escape::printable(text, [&](std::string_view piece) { result += piece; });
    return result;
}

int fail(int status, std::string_view message) {
    std::fprintf(stderr, "memlocus: %s\n", printable(message).c_str());
    return status;
}

int usage_error(std::string_view message) {
    return fail(2, std::string(message) + " (see `memlocus --help`)");
}

}  // namespace mlc::tools
