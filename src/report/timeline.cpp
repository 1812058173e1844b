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
constinit long writer = 0;  // a forked child shares the file, and must leave it alone
constinit mlc_subscription_t subscription{};

void append(const mlc_event_t* event, void* /*arg*/) {
    if (getpid() != writer) return;
    const mlc_info_t& info = *event->info;
    const bool is_region = (event->type & (MLC_EVENT_REGION_BEGIN | MLC_EVENT_REGION_END)) != 0;
    const bool begins = (event->type & (MLC_EVENT_ALLOC | MLC_EVENT_REGION_BEGIN)) != 0;
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);

    Page page;
    page.print(",\n{\"name\": ");
    if (is_region) {
        const auto region = cuda::region_info(info.region);
        page.json_string(region && region->name[0] != '\0' ? region->name : "region");
    } else {
        page.print("\"%s\"", name_of(info.kind));
    }
    page.print(R"(, "cat": "%s", "ph": "%c", "id": "%#)" PRIx64 R"(", "pid": %ld, "tid": %d)",
               is_region ? "region" : "allocation", begins ? 'b' : 'e',
               is_region ? info.region.value : info.id, writer, gettid());
    page.print(R"(, "ts": %ld%06ld.%03ld)", now.tv_sec, now.tv_nsec / 1000, now.tv_nsec % 1000);
    if (begins) {
        page.print(R"(, "args": {"base": "%p", "length": %zu, "origin": "%s", "device": %d})",
                   event->base, event->length, name_of(info.origin), info.device);
    }
    page.print("}");
    has_events = true;
    (void)page.write_to(output, O_APPEND);  // a full disk is no reason to disturb the program
}

}  // namespace

void start_timeline(const char* path) {
    const Subject subject = Subject::here();
    output = path;
    writer = subject.process;
    Page page;
    page.print(R"([{"name": "process_name", "ph": "M", "pid": %ld, "args": {"name": "%s %ld"}})",
               writer, subject.rank ? "rank" : "process", subject.rank.value_or(writer));
    if (!page.save_as(output)) return;
    subscription =
        cuda::subscribe({.handler = append, .events = kLifeEvents, .flags = MLC_SUBSCRIBE_REPLAY})
            .value_or(subscription);
}

void finish_timeline(bool keep_if_empty) {
    if (getpid() != writer) return;
    event::unsubscribe(subscription);
    Page page;
    page.print("]\n");
    (void)page.write_to(output, O_APPEND);
    if (!has_events && !keep_if_empty) unlink(output);
}

}  // namespace mlc::report
