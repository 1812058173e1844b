#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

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
        std::vector<char*> words{merger.path.data()};
        words.insert(words.end(), arguments.begin(), arguments.end());
        words.push_back(nullptr);
        execv(merger.path.c_str(), words.data());
        merger.obstacle = std::strerror(errno);
    }
    return fail(1, "cannot run " + merger.path + ": " + merger.obstacle);
}

struct Command {
    const char* name;
    const char* synopsis;
    const char* help;
    int (*start)(Arguments);
    bool has_own_help = false;
};

constexpr Command kCommands[] = {
    {"run",
     "[--mps] [--no-zero-copy] [--check-sync] [--report[=json]] [--timeline] [--report-dir=DIR] "
     "[--] PROGRAM "
     "[ARGUMENT...]",
     "Run a program, and route the GPU buffers of its MPI calls. The exit status is the "
     "program's,\n"
     "    or 125 if memlocus fails, 126 if the program cannot be run, 127 if it is not found.\n"
     "    --report says at exit which calls took how long, and why;\n"
     "    --check-sync finds buffers that a kernel still writes; --timeline writes a file for "
     "Perfetto; --report-dir puts both in DIR.\n"
     "    --mps gives ranks that share a GPU a private MPS daemon, so that they run at once.\n"
     "    --no-zero-copy turns routing off, and leaves the MPI's calls as they are.\n"
     "    Under MPI: mpirun -n 2 memlocus run -- ./app",
     run},
    {"doctor", "[--json] [--] [PROGRAM]",
     "Say which MPI and UCX a program would get, whether they can use CUDA and IPC, what\n"
     "    turns that off, and which way each buffer will take. It starts no job. The exit\n"
     "    status is 1 if there is a problem, 127 if the program is not found.",
     doctor},
    {"report", "[--json] [--html=FILE] PATH...",
     "Merge the ranks' JSON reports, in these files or directories, into one summary with\n"
     "    source lines and outliers. --html writes it as one page, with charts.",
     report},
    {"info", "[--json]",
     "Show the CUDA driver, the hook mode, each hook, and each setting with its source.\n"
     "    It also lists the settings that UCX reads differently.",
     info},
    {"check", "[--list | WAY...]",
     "Get GPU memory in every way, or in those named, and compare memlocus's answers with\n"
     "    the driver's. The exit status is 1 for a difference, 3 if there is no usable GPU.",
     check, /*has_own_help=*/true},
};

bool asks_for_help(std::string_view argument) { return argument == "--help" || argument == "-h"; }

void describe(const Command& command) {
    std::printf("memlocus %s %s\n    %s\n", command.name, command.synopsis, command.help);
}

void print_help() {
    std::puts("Usage: memlocus COMMAND [ARGUMENT...] | --help | --version\n");
    std::puts("Lets MPI calls take any GPU buffer, and gives each its quickest way.\n");
    for (const Command& command : kCommands) describe(command);
    std::puts("\nExit status: 0 on success, 1 on failure, 2 for a mistake in the command line.");
}

int dispatch(Arguments arguments) {
    if (arguments.empty()) return usage_error("a command is needed");
    const std::string name = arguments.front();
    const Arguments rest = arguments.subspan(1);

    if (asks_for_help(name) || name == "help") {
        print_help();
        return 0;
    }
    if (name == "--version") {
        std::printf("memlocus %s\n", mlc_version());
        return 0;
    }
    for (const Command& command : kCommands) {
        if (name != command.name) continue;
        const bool help = !rest.empty() && asks_for_help(rest.front());
        if (!help || command.has_own_help) return command.start(rest);
        std::printf("Usage: ");
        describe(command);
        return 0;
    }
    return usage_error("there is no command or option '" + name + "'");
}

}  // namespace
}  // namespace mlc::tools

int main(int argc, char** argv) {
    const int status = mlc::tools::dispatch({argv + (argc > 0 ? 1 : 0), argv + argc});
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    return mlc::tools::fail(1, std::string("cannot write the output: ") + std::strerror(errno));
}
