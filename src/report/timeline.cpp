// Each event opens the file and appends to it. That needs no lock, survives a crash (the format
// allows the closing bracket to be missing), and keeps no descriptor that the program could close
// and reuse.
#include "report/timeline.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cinttypes>
#include <ctime>

#include "base/names.hpp"
#include "cuda/registry.hpp"
#include "cuda/replay.hpp"
#include "event/subscriptions.hpp"
#include "report/render.hpp"

namespace mlc::report {
namespace {

constinit const char* output = nullptr;
constinit std::atomic<bool> has_events{false};
constinit long writer_pid = 0;  // a forked child shares the file, and must leave it alone
constinit mlc_subscription_t subscription{};

void append(const mlc_event_t* event, void* /*arg*/) {
    if (getpid() != writer_pid) return;
    const mlc_info_t& info = *event->info;
    const bool is_region = (event->type & (MLC_EVENT_REGION_BEGIN | MLC_EVENT_REGION_END)) != 0;
    const bool begins = (event->type & (MLC_EVENT_ALLOC | MLC_EVENT_REGION_BEGIN)) != 0;
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);

    OutputBuffer out;
    out.print(",\n{\"name\": ");
    if (is_region) {
        const auto region = cuda::region_info(info.region);
        out.json_string(region && region->name[0] != '\0' ? region->name : "region");
    } else {
        out.print("\"%s\"", name_of(info.kind));
    }
    out.print(R"(, "cat": "%s", "ph": "%c", "id": "%#)" PRIx64 R"(", "pid": %ld, "tid": %d)",
              is_region ? "region" : "allocation", begins ? 'b' : 'e',
              is_region ? info.region.value : info.id, writer_pid, gettid());
    out.print(R"(, "ts": %ld%06ld.%03ld)", now.tv_sec, now.tv_nsec / 1000, now.tv_nsec % 1000);
    if (begins) {
        out.print(R"(, "args": {"base": "%p", "length": %zu, "origin": "%s", "device": %d})",
                  event->base, event->length, name_of(info.origin), info.device);
    }
    out.print("}");
    has_events = true;
    (void)out.write_to(output, O_APPEND);  // a full disk is no reason to disturb the program
}

}  // namespace

void start_timeline(const char* path) {
    const ProcessInfo process = ProcessInfo::current();
    output = path;
    writer_pid = process.pid;
    OutputBuffer out;
    out.print(R"([{"name": "process_name", "ph": "M", "pid": %ld, "args": {"name": "%s %ld"}})",
              writer_pid, process.rank ? "rank" : "process", process.rank.value_or(writer_pid));
    if (!out.save_as(output)) return;
    subscription =
        cuda::subscribe(
            {.handler = append, .events = kLifetimeEvents, .flags = MLC_SUBSCRIBE_REPLAY})
            .value_or(subscription);
}

void finish_timeline(bool keep_if_empty) {
    if (getpid() != writer_pid) return;
    event::unsubscribe(subscription);
    OutputBuffer out;
    out.print("]\n");
    (void)out.write_to(output, O_APPEND);
    if (!has_events && !keep_if_empty) unlink(output);
}

}  // namespace mlc::report
