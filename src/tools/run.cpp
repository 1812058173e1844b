// `memlocus run`: becomes the program, with the adapter preloaded. Nothing here starts memlocus or
// touches a signal, so the program inherits this process just as it was given.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "config/sources.hpp"
#include "memlocus.h"
#include "tools/command.hpp"
#include "tools/elf_file.hpp"
#include "tools/merger.hpp"
#include "tools/mps/mps.hpp"

namespace mlc::tools {
namespace {

namespace fs = std::filesystem;

constexpr const char* kAdapter = "libmemlocus-mpi.so";

// The same exit statuses as env(1) and the shells use.
constexpr int kOwnFailure = 125;
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

void append_to(const char* name, const std::string& item) {
    const std::string old = variable(name);
    setenv(name, (old.empty() ? item : old + ":" + item).c_str(), 1);
}

// The directory of the libmemlocus that this command runs on, which it finds relative to itself.
fs::path library_directory() {
    Dl_info library{};
    if (dladdr(mlc_version(), &library) == 0) return {};
    std::error_code ignored;
    return fs::canonical(library.dli_fname, ignored).parent_path();
}

std::optional<fs::path> find_adapter(const fs::path& installed) {
    const fs::path in_build_tree = (installed / "../../adapter/.libs").lexically_normal();
    for (const fs::path& directory : {installed, in_build_tree}) {
        // The name without a version may be in a package that is not installed.
        for (const char* version : {"", ".0"}) {
            fs::path path = (directory / kAdapter).concat(version);
            if (path.is_absolute() && access(path.c_str(), R_OK) == 0) return path;
        }
    }
    return std::nullopt;
}

bool is_preloaded() {
    const std::string list = " " + variable("LD_PRELOAD");
    return std::ranges::any_of(std::string_view(" :/"), [&](char before) {
        return list.find(before + std::string(kAdapter)) != std::string::npos;
    });
}

// The adapter goes last: a sanitizer's runtime, or an interposer of the user's, must stay first.
int preload_adapter() {
    const fs::path directory = library_directory();
    const std::optional<fs::path> adapter = find_adapter(directory);
    if (!adapter) {
        return fail(kOwnFailure, std::string(kAdapter) + " is missing from " + directory.string());
    }

    // The loader's lists have no quoting. LD_PRELOAD is split at spaces and colons, LD_LIBRARY_PATH
    // at colons and semicolons.
    const std::string path = adapter->string();
    if (path.find_first_of(" :") == std::string::npos) {
        append_to("LD_PRELOAD", path);
    } else if (path.find_first_of(":;") == std::string::npos) {
        append_to("LD_LIBRARY_PATH", adapter->parent_path());
        append_to("LD_PRELOAD", adapter->filename());
    } else {
        return fail(kOwnFailure,
                    "cannot preload " + path +
                        ": the loader splits paths at ':' and ';', so move memlocus to "
                        "a path without them");
    }
    return 0;
}

// AddressSanitizer's shared runtime aborts if any library is loaded before it, because that library
// might define malloc. Ours does not. Preloading the runtime instead would force it on the
// program's children.
void allow_asan_link_order(const std::string& program) {
    if (std::ranges::any_of(
            ElfFile(find_program(program)).needed_libraries(), [](const std::string& library) {
                return library.starts_with("libasan.") || library.starts_with("libclang_rt.asan");
            })) {
        append_to("ASAN_OPTIONS", "verify_asan_link_order=0");
    }
}

Option names_directory(const char* option, fs::path& directory) {
    return {option, [&directory](const char* value) { directory = value; }, Option::kRequired};
}

// Made now, so that a mistake stops the job before it runs.
int set_directory(const char* name, const fs::path& directory) {
    if (directory.empty()) return 0;
    std::error_code error;
    fs::create_directories(directory, error);
    const fs::path absolute = error ? fs::path() : fs::canonical(directory, error);
    if (!error && access(absolute.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
    // The closing slash keeps a space at the end of the name.
    const std::string value = absolute.string().ends_with(' ') ? absolute / "" : absolute;
    if (!error && !config::kPath.parse(value))
        error = std::make_error_code(std::errc::filename_too_long);
    if (error)
        return fail(kOwnFailure, "cannot use '" + directory.string() + "': " + error.message());
    setenv(name, value.c_str(), 1);
    return 0;
}

// Without the warnings, which the program will give.
Options settings_in_force() {
    const auto settings = std::make_unique<config::Settings>();
    config::read_sources(*settings);
    return settings->options();
}

// --report-dir alone asks for the report that `memlocus report` reads.
void prepare_report() {
    const Options settings = settings_in_force();
    if (!settings.wants_report() && !settings.timeline) {
        setenv("MEMLOCUS_REPORT", "json", 1);
    } else if (settings.wants_report() && settings.report != Options::Report::kJson) {
        if (const Merger merger = find_merger(); merger.obstacle.empty())
            setenv("_MEMLOCUS_MERGER", merger.path.c_str(), 1);
    }
    setenv("_MEMLOCUS_LAUNCHED", std::to_string(getpid()).c_str(), 1);
}

}  // namespace

int run(Arguments arguments) {
    bool wants_mps = false;
    fs::path report_directory;
    fs::path log_directory;
    bool writes = false;

    // Each option sets a variable, which is how it reaches the library in the program.
    const auto route = [](const char* value) { setenv("MEMLOCUS_ZERO_COPY", value, 1); };
    const auto ask = [&](const char* name, const char* value) {
        setenv(name, value, 1);
        writes = true;
    };
    arguments = parse(
        arguments,
        {flag("mps", wants_mps),
         {"zero-copy", [&](auto) { route("yes"); }},
         {"no-zero-copy", [&](auto) { route("no"); }},
         {"check-sync", [&](auto) { ask("MEMLOCUS_CHECK_SYNC", "yes"); }},
         {"timeline", [&](auto) { ask("MEMLOCUS_TIMELINE", "yes"); }},
         {"report",
          [&](const char* format) { ask("MEMLOCUS_REPORT", format != nullptr ? format : "text"); },
          Option::kChoice,
          {"text", "json"}},
         names_directory("report-dir", report_directory),
         names_directory("log-dir", log_directory)},
        OptionsEnd::kAtTheFirstOperand);
    if (arguments.empty()) return usage_error("run needs a program");
    const std::string program = arguments.front();

    if (set_directory("MEMLOCUS_REPORT_DIR", report_directory) != 0 ||
        set_directory("MEMLOCUS_LOG_DIR", log_directory) != 0)
        return kOwnFailure;
    if (writes || !report_directory.empty()) prepare_report();

    if (!is_preloaded()) {
        if (const int status = preload_adapter(); status != 0) return status;
    }
    allow_asan_link_order(program);
    if (wants_mps) mps::join();

    execvp(program.c_str(), arguments.data());
    const int error = errno;
    return fail(error == ENOENT ? kNotFound : kCannotRun,
                "cannot run '" + program + "': " + std::strerror(error));
}

}  // namespace mlc::tools
