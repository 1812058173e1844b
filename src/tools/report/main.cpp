// memlocus-report, which `memlocus report` becomes. It is a program of its own so that
// `memlocus run`, which starts every rank, loads none of its libraries.
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <exception>
#include <filesystem>
#include <fstream>

#include "tools/command_line.hpp"
#include "tools/output.hpp"
#include "tools/report/read.hpp"
#include "tools/report/render.hpp"
#include "tools/report/symbols.hpp"

namespace mlc::tools::merged {
namespace {

constexpr std::string_view kPageStart = "<!DOCTYPE html>";

struct Options {
    bool json = false;
    std::string page;
    std::vector<std::string> paths;
};

bool write(std::FILE* file, const std::string& text) {
    return std::fwrite(text.data(), 1, text.size(), file) == text.size() && std::fflush(file) == 0;
}

bool write_file(const std::string& path, const std::string& text) {
    std::FILE* file = std::fopen(path.c_str(), "we");
    if (file == nullptr) return false;
    const bool is_written = write(file, text);
    return std::fclose(file) == 0 && is_written;
}

int cannot_write(const std::string& what) {
    const std::string cause = std::strerror(errno);
    return fail(1, "cannot write " + what + ": " + cause);
}

// A directory of reports may hold the page of an earlier run, which is no loss.
bool would_destroy_input(const Options& options, const std::vector<std::string>& inputs) {
    const auto is_page = [&](const std::string& path) {
        std::error_code missing;
        return std::filesystem::equivalent(path, options.page, missing);
    };
    if (std::error_code missing; !std::filesystem::is_regular_file(options.page, missing))
        return false;
    if (std::ranges::any_of(options.paths, is_page)) return true;
    std::string start(kPageStart.size(), '\0');
    std::ifstream(options.page).read(start.data(), std::ssize(start));
    return start != kPageStart && std::ranges::any_of(inputs, is_page);
}

int merge(const Options& options) {
    Input input = read_reports(options.paths);
    if (would_destroy_input(options, input.paths)) {
        return usage_error("--html would overwrite the input " + options.page);
    }
    for (const Skipped& file : input.skipped) fail(0, "skipped " + file.path + ": " + file.reason);
    if (input.ranks.empty()) {
        return fail(1, "found no report: run the job with --report-dir=DIR");
    }
    Merged merged{{}, input.skipped, {}};
    resolve(input.sites, merged.notes);
    for (const Job& job : split_into_jobs(input.ranks)) merged.jobs.emplace_back(job);

    if (!options.page.empty()) {
        if (!write_file(options.page, render_html(merged))) return cannot_write(options.page);
        if (!options.json) return 0;
    }
    const std::string text = options.json ? render_json(merged) : render_text(merged);
    return write(stdout, text) ? 0 : cannot_write("the output");
}

int start(Arguments arguments) {
    Options options;
    const Arguments paths = parse(
        arguments, {flag("json", options.json),
                    {"html", [&](const char* file) { options.page = file; }, Option::kRequired}});
    options.paths.assign(paths.begin(), paths.end());
    if (options.paths.empty()) return usage_error("report needs a file or a directory of reports");
    return merge(options);
}

}  // namespace
}  // namespace mlc::tools::merged

int main(int argc, char** argv) {
    try {
        std::string command = "report";
        argv[0] = command.data();
        return mlc::tools::merged::start({argv, argv + argc});
    } catch (const std::exception& error) {
        return mlc::tools::fail(1, error.what());
    }
}
