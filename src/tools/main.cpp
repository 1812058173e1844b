#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string>
#include <utility>

#include "memlocus.h"
#include "tools/check/check.hpp"
#include "tools/command.hpp"
#include "tools/merger.hpp"

namespace mlc::tools {
namespace {

// Becomes memlocus-report.
int report(Arguments arguments) {
    Merger merger = find_merger();
    if (merger.obstacle.empty()) {
        arguments.front() = merger.path.data();
        execv(merger.path.c_str(), arguments.data());
        merger.obstacle = std::strerror(errno);
    }
    return fail(1, "cannot run " + merger.path + ": " + merger.obstacle);
}

constexpr std::pair<std::string_view, int (*)(Arguments)> kCommands[] = {
    {"run", run}, {"doctor", doctor}, {"report", report}, {"info", info}, {"check", check},
};

int dispatch(Arguments arguments) {
    if (arguments.empty()) return usage_error("a command is needed");
    const std::string name = arguments.front();
    if (name == "--help" || name == "-h" || name == "help") {
        print_help();
        return 0;
    }
    if (name == "--version") {
        std::printf("memlocus %s\n", mlc_version());
        return 0;
    }
    for (const auto& [command, start] : kCommands) {
        if (name == command) return start(arguments);
    }
    return usage_error("there is no command or option '" + name + "'");
}

}  // namespace
}  // namespace mlc::tools

int main(int argc, char** argv) {
    using namespace mlc::tools;
    return finish_output(dispatch({argv + (argc > 0 ? 1 : 0), argv + argc}));
}
