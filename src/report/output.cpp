#include "report/output.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <new>

#include "base/log.hpp"
#include "config/options.hpp"
#include "report/collector.hpp"
#include "report/render.hpp"
#include "report/timeline.hpp"

namespace mlc::report {
namespace {

using Path = std::array<char, PATH_MAX + 64>;

constinit long reporting_pid = 0;  // a forked child must not write its parent's report
constinit Path report_path{};      // empty: standard error
constinit Path timeline_path{};

// Made absolute now, since the program may change its directory.
bool make_path(const char* directory, const char* extension, Path& path) {
    if (realpath(directory, path.data()) == nullptr) {
        log(MLC_LOG_WARN, "cannot write to %s: %s", directory, std::strerror(errno));
        path = {};
        return false;
    }
    const ProcessInfo process = ProcessInfo::current();
    const Text rank = process.rank ? Text::format("rank%ld.", *process.rank) : Text();
    const std::size_t used = std::strlen(path.data());
    return std::snprintf(&path[used], path.size() - used, "/memlocus.%s%ld.%s", rank.c_str(),
                         process.pid, extension) > 0;
}

bool render(mlc_report_format_t format, OutputBuffer& out) {
    void* memory = std::malloc(sizeof(ReportData));  // too large for a small thread's stack
    if (memory == nullptr) return false;
    ReportData& data = *new (memory) ReportData;
    copy_data(data);
    (format == MLC_REPORT_JSON ? render_json : render_text)(ProcessInfo::current(), data, out);
    std::free(memory);
    return true;
}

// Every descendant of `memlocus run` inherits the settings, even a shell's small commands. Those
// that used neither a GPU nor MPI write no report.
bool is_descendant() {
    const char* launched = std::getenv("_MEMLOCUS_LAUNCHED");
    return launched != nullptr && std::strtol(launched, nullptr, 10) != getpid();
}

bool wants_json() { return options().report == Options::Report::kJson; }

// Late, so that the program's own destructors have freed their memory.
[[gnu::destructor(101)]] void finish() {
    finish_timeline(!is_descendant());
    if (reporting_pid != getpid() || (is_descendant() && !has_anything_to_report())) return;
    OutputBuffer out;
    if (!render(wants_json() ? MLC_REPORT_JSON : MLC_REPORT_TEXT, out)) return;
    if (report_path[0] == '\0' || !out.save_as(report_path.data()))
        (void)out.write_to(STDERR_FILENO);
}

}  // namespace

bool start_as_configured() {
    static constinit std::atomic<bool> started{false};
    const bool wants_report = options().report != Options::Report::kNo;
    if (!(wants_report || options().timeline) || started.exchange(true)) return false;

    const char* directory = setting_text("MEMLOCUS_REPORT_DIR");
    if (wants_report && start_collecting() == MLC_OK) {
        reporting_pid = getpid();
        if (*directory != '\0') make_path(directory, wants_json() ? "json" : "txt", report_path);
    }
    if (options().timeline &&
        make_path(*directory != '\0' ? directory : ".", "timeline.json", timeline_path)) {
        start_timeline(timeline_path.data());
    }
    return true;
}

mlc_status_t write(mlc_report_format_t format, int file) {
    OutputBuffer out;
    if (!render(format, out)) return MLC_ERR_NO_MEMORY;
    return out.write_to(file) ? MLC_OK : MLC_ERR_IO;
}

}  // namespace mlc::report
