#include "report/output.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <new>

#include "base/harmless_write.hpp"
#include "base/os.hpp"
#include "base/own_path.hpp"
#include "base/state_lock.hpp"
#include "config/options.hpp"
#include "report/collector.hpp"
#include "report/deaths.hpp"
#include "report/job_report.hpp"
#include "report/render.hpp"
#include "report/timeline.hpp"
#include "track/replay.hpp"

namespace mlc::report {
namespace {

constinit long reporting_pid = 0;  // a forked child must not write its parent's report
constinit FilePath report_path{};  // empty: standard error
constinit FilePath timeline_path{};
constinit std::atomic<bool> has_had_its_say{false};

// In a container, each run may have the same process ids.
void make_report_path(const char* directory, const char* extension) {
    Text ending = Text::format("%s", extension);
    for (int run = 2; make_own_path(directory, ending.c_str(), report_path) &&
                      access(report_path.data(), F_OK) == 0;
         ++run) {
        ending = Text::format("%d.%s", run, extension);
    }
}

bool render(mlc_report_format_t format, Ending ending, OutputBuffer& out) {
    // Too large for a small thread's stack, and a signal handler may not call malloc.
    void* memory = os::map(0, sizeof(Report), PROT_READ | PROT_WRITE);
    if (memory == nullptr) return false;
    Report& data = *new (memory) Report;
    copy_data(data);
    const ProcessInfo process = ProcessInfo::current(ending);
    (format == MLC_REPORT_JSON ? render_json : render_text)(process, data, out);
    os::unmap(Range::at(address_of(memory), sizeof(Report)));
    return true;
}

bool wants_json() { return options().report == Options::Report::kJson; }

// A process that used neither a GPU nor MPI reports only if it was launched, and wraps no other.
bool is_worth_reporting() {
    return has_anything_to_report() || !(is_descendant() || has_heard_from_descendant());
}

void on_activity(const mlc_event_t* event, void* /*arg*/) {
    tell_launched_process();

    // For an exit on another thread than the main one. Exit handlers run newest first, and the CUDA
    // runtime has added its own by now.
    static constinit std::atomic<bool> guards_exit{false};
    if (event->type == MLC_EVENT_ALLOC && !guards_exit && !guards_exit.exchange(true)) {
        std::atexit(release_abandoned_lock);
    }
}

// Late, so that the program's own destructors have freed their memory.
[[gnu::destructor(101)]] void finish() {
    finish_timeline();
    if (reporting_pid == getpid() && !has_had_its_say) report_exit();
}

}  // namespace

void leave_report(Ending ending) {
    close_job_report_to_newcomers();  // if the rank ends within MPI_Init

    // The launcher's SIGTERM follows an abort or a crash, and is not how the rank ended.
    static constinit std::atomic<bool> is_final{false};
    if (is_final || !is_worth_reporting()) return;
    is_final = ending.signal == 0;
    static constinit std::atomic<bool> has_crashed{false};
    if (ending.signal == SIGTERM && (has_crashed || has_had_its_say)) return;
    if (ending.signal != 0 && ending.signal != SIGTERM) has_crashed = true;

    OutputBuffer out;
    if (!render(wants_json() ? MLC_REPORT_JSON : MLC_REPORT_TEXT, ending, out)) return;
    const bool is_saved = has_report_file() && out.save_as(report_path.data());
    if (!is_saved) out.write_to_standard_error();
}

bool start_as_configured() {
    static constinit std::atomic<bool> started{false};
    const bool wants_report = options().wants_report();
    if (!(wants_report || options().timeline) || started.exchange(true)) return false;

    keep_to_first_standard_error();
    const char* directory = setting_text("MEMLOCUS_REPORT_DIR");
    if (wants_report && start_collecting() == MLC_OK) {
        reporting_pid = ProcessInfo::current().pid;
        listen_for_descendants();
        watch_for_deaths();
        if (*directory != '\0') make_report_path(directory, wants_json() ? "json" : "txt");
    }
    if (options().timeline &&
        make_own_path(*directory != '\0' ? directory : ".", "timeline.json", timeline_path)) {
        start_timeline(timeline_path.data());
    }
    (void)track::subscribe({.handler = on_activity,
                            .events = MLC_EVENT_ALLOC | MLC_EVENT_REGION_BEGIN,
                            .flags = MLC_SUBSCRIBE_REPLAY});
    return true;
}

bool has_report_file() { return report_path[0] != '\0'; }

bool prints_text() { return reporting_pid == getpid() && !wants_json() && !has_report_file(); }

void report_only_a_death() { has_had_its_say = true; }

mlc_status_t write(mlc_report_format_t format, int file) {
    OutputBuffer out;
    if (!render(format, {}, out)) return MLC_ERR_NO_MEMORY;
    return out.write_to(file) ? MLC_OK : MLC_ERR_IO;
}

}  // namespace mlc::report
