#include "tools/output.hpp"

#include <cerrno>
#include <cstdio>
#include <cstring>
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

int finish_output(int status) {
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    return fail(1, std::string("cannot write the output: ") + std::strerror(errno));
}

}  // namespace mlc::tools
