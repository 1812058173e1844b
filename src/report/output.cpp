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

constinit long reporter = 0;   // a forked child does not report its parent's doings
constinit Path report_path{};  // empty: standard error
constinit Path timeline_path{};

// Made absolute now, since the program may change its directory.
bool name_file(const char* directory, const char* extension, Path& path) {
    if (realpath(directory, path.data()) == nullptr) {
        log(MLC_LOG_WARN, "cannot write to %s: %s", directory, std::strerror(errno));
        path = {};
        return false;
    }
    const Subject subject = Subject::here();
    const Text rank = subject.rank ? Text::format("rank%ld.", *subject.rank) : Text();
    const std::size_t used = std::strlen(path.data());
    return std::snprintf(&path[used], path.size() - used, "/memlocus.%s%ld.%s", rank.c_str(),
                         subject.process, extension) > 0;
}

bool compose(mlc_report_format_t format, Page& page) {
    void* memory = std::malloc(sizeof(Facts));  // too large for a small thread's stack
    if (memory == nullptr) return false;
    Facts& facts = *new (memory) Facts;
    copy_facts(facts);
    (format == MLC_REPORT_JSON ? render_json : render_text)(Subject::here(), facts, page);
    std::free(memory);
    return true;
}

// The settings reach every descendant of `memlocus run`, down to a shell's helpers. Those that have
// had nothing to do with a GPU or with MPI keep quiet.
bool is_descendant() {
    const char* launched = std::getenv("_MEMLOCUS_LAUNCHED");
    return launched != nullptr && std::strtol(launched, nullptr, 10) != getpid();
}

bool wants_json() { return options().report == Options::Report::kJson; }

// Late, so that the program's own destructors have freed what they were going to.
[[gnu::destructor(101)]] void finish() {
    finish_timeline(!is_descendant());
    if (reporter != getpid() || (is_descendant() && !has_news())) return;
    Page page;
    if (!compose(wants_json() ? MLC_REPORT_JSON : MLC_REPORT_TEXT, page)) return;
    if (report_path[0] == '\0' || !page.save_as(report_path.data()))
        (void)page.write_to(STDERR_FILENO);
}

}  // namespace

bool start_as_configured() {
    static constinit std::atomic<bool> started{false};
    const bool wants_report = options().report != Options::Report::kNo;
    if (!(wants_report || options().timeline) || started.exchange(true)) return false;

    const char* directory = setting_text("MEMLOCUS_REPORT_DIR");
    if (wants_report && start_tally() == MLC_OK) {
        reporter = getpid();
        if (*directory != '\0') name_file(directory, wants_json() ? "json" : "txt", report_path);
    }
    if (options().timeline &&
        name_file(*directory != '\0' ? directory : ".", "timeline.json", timeline_path)) {
        start_timeline(timeline_path.data());
    }
    return true;
}

mlc_status_t write(mlc_report_format_t format, int file) {
    Page page;
    if (!compose(format, page)) return MLC_ERR_NO_MEMORY;
    return page.write_to(file) ? MLC_OK : MLC_ERR_IO;
}

}  // namespace mlc::report
