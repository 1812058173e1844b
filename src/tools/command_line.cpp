#include "tools/command_line.hpp"

#include <getopt.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "tools/output.hpp"

namespace mlc::tools {
namespace {

struct Help {
    std::string_view name;
    const char* text;
};

constexpr Help kHelp[] = {
    {"run", R"(memlocus run [OPTION...] [--] PROGRAM [ARGUMENT...]
    Run a program, and route the GPU buffers of its MPI calls. It comes after the launcher:
    mpirun -n 2 memlocus run ./app. The exit status is the program's, or 125 if memlocus
    fails, 126 if the program cannot be run, 127 if it is not found.
      --mps               let ranks that share a GPU run at once, under a private MPS daemon
      --no-zero-copy      turn routing off, and leave the MPI's calls as they are
      --check-sync        find buffers that a kernel still writes when MPI gets them
      --report[=FORMAT]   say which calls took how long, and why, as text or json
      --timeline          write a file for Perfetto
      --report-dir=DIR    write each rank's report or timeline there; alone, a JSON report
      --log-dir=DIR       write each rank's log to a file there
)"},
    {"doctor", R"(memlocus doctor [--json] [PROGRAM]
    Say which MPI and UCX a program would get, whether they can use CUDA and IPC, what
    turns that off, and which way each buffer will take. It starts no job. The exit
    status is 1 if there is a problem, 127 if the program is not found.
)"},
    {"report", R"(memlocus report [--json] [--html=FILE] PATH...
    Merge the ranks' JSON reports, in these files or directories, into one summary with
    source lines and outliers. --html writes it as one page, with charts.
)"},
    {"info", R"(memlocus info [--json] [--hooks]
    Show the CUDA driver, the hook mode, and each setting with its source. It also lists
    the settings that UCX reads differently. --hooks lists each hook.
)"},
    {"check", R"(memlocus check [--list | WAY...]
    Get GPU memory in every way, or in those named, and compare memlocus's answers with
    the driver's. The exit status is 1 for a difference, 3 if there is no usable GPU.
)"},
};

[[noreturn]] void refuse(const std::string& message) { std::exit(usage_error(message)); }

[[noreturn]] void describe(std::string_view command) {
    for (const Help& help : kHelp) {
        if (help.name == command) std::printf("Usage: %s", help.text);
    }
    std::exit(finish_output(0));
}

// getopt_long takes an optional value only after '='. People write a space too.
const char* choice_for(const Option& option, Arguments arguments) {
    const auto is_choice = [&](const char* word) {
        return std::ranges::count(option.choices, word) != 0;
    };
    if (optarg == nullptr)
        return optind < std::ssize(arguments) && is_choice(arguments[optind]) ? arguments[optind++]
                                                                              : nullptr;
    if (is_choice(optarg)) return optarg;
    std::string allowed;
    for (const std::string_view choice : option.choices)
        allowed.append(allowed.empty() ? "" : " or ").append(choice);
    refuse(std::string("--") + option.name + " takes " + allowed + ", not '" + optarg + "'");
}

}  // namespace

Arguments parse(Arguments arguments, std::initializer_list<Option> options, OptionsEnd end) {
    constexpr int kFirstCode = 256;  // above every short option
    constexpr int kGetoptValues[] = {no_argument, required_argument, optional_argument};
    std::vector<::option> table;
    for (const Option& each : options) {
        table.push_back({each.name, kGetoptValues[each.value], nullptr,
                         kFirstCode + static_cast<int>(table.size())});
    }
    table.insert(table.end(), {{"help", no_argument, nullptr, 'h'}, {}});

    const std::string command = arguments.front();
    const char* const letters = end == OptionsEnd::kAtTheFirstOperand ? "+:h" : ":h";
    for (int code = 0; (code = getopt_long(static_cast<int>(arguments.size()), arguments.data(),
                                           letters, table.data(), nullptr)) != -1;) {
        if (code == 'h') describe(command);
        if (code == '?' && optopt < kFirstCode) {
            const bool is_long = optopt == 0 || optopt == 'h';
            const std::string_view word = arguments[optind - 1];
            const auto fits = [&](const Option& it) {
                return ("--" + std::string(it.name)).starts_with(word.substr(0, word.find('=')));
            };
            if (is_long && std::ranges::count_if(options, fits) > 1)
                refuse("several options of " + command + " begin with '" + std::string(word) + "'");
            refuse(command + " has no option '" +
                   (is_long ? arguments[optind - 1] : std::string{'-', static_cast<char>(optopt)}) +
                   "'");
        }
        const Option& option = std::data(options)[(code < kFirstCode ? optopt : code) - kFirstCode];
        if (code == '?') refuse(std::string("--") + option.name + " takes no value");
        // In `--report-dir -- ./app`, the directory has been forgotten.
        if (option.value == Option::kRequired &&
            (code == ':' || *optarg == '\0' || std::string_view(optarg).starts_with("--")))
            refuse(std::string("--") + option.name + " needs a value");
        option.take(option.value == Option::kChoice ? choice_for(option, arguments) : optarg);
    }
    return arguments.subspan(optind);
}

void print_help() {
    std::puts("Usage: memlocus COMMAND [ARGUMENT...] | --help | --version\n");
    std::puts("Lets MPI calls take any GPU buffer, and gives each its quickest way.\n");
    for (const Help& help : kHelp) std::puts(help.text);
    std::puts("Exit status: 0 on success, 1 on failure, 2 for a mistake in the command line.");
}

int usage_error(std::string_view message) {
    return fail(2, std::string(message) + " (see `memlocus --help`)");
}

}  // namespace mlc::tools
