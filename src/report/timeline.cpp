// Each event opens the file and appends to it. That needs no lock, survives a crash (the format
// allows the closing bracket to be missing), and keeps no descriptor that the program could close
// and reuse.
#include "report/timeline.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cinttypes>
#include <ctime>

#include "base/assert.hpp"
#include "base/json.hpp"
#include "base/names.hpp"
#include "event/subscriptions.hpp"
#include "report/render.hpp"
#include "track/registration.hpp"
#include "track/replay.hpp"

namespace mlc::report {
namespace {

constinit const char* output = nullptr;
constinit std::atomic<bool> has_events{false};
constinit long writer_pid = 0;  // a forked child shares the file, and must leave it alone
constinit mlc_subscription_t subscription{};

// Without %f, whose decimal point depends on the program's locale.
Text microseconds_now() {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    return Text::format("%ld%06ld.%03ld", now.tv_sec, now.tv_nsec / 1000, now.tv_nsec % 1000);
}

void append_event(const mlc_event_t* event, void* /*arg*/) {
    if (getpid() != writer_pid) return;
    const mlc_info_t& info = *event->info;
    const bool is_region = (event->type & (MLC_EVENT_REGION_BEGIN | MLC_EVENT_REGION_END)) != 0;
    const bool begins = (event->type & (MLC_EVENT_ALLOC | MLC_EVENT_REGION_BEGIN)) != 0;

    OutputBuffer out;
    out.append(",\n");
    JsonWriter json(out);
    json.object([&] {
        if (is_region) {
            const auto region = track::region_info(info.region);
            json.key("name").string(region && region->name[0] != '\0' ? region->name : "region");
        } else {
            json.key("name").string(name_of(info.kind));
        }
        json.key("cat").string(is_region ? "region" : "allocation");
        json.key("ph").string(begins ? "b" : "e");
        json.key("id").string(
            Text::format("%#" PRIx64, is_region ? info.region.value : info.id).c_str());
        json.key("pid").number(writer_pid);
        json.key("tid").number(gettid());
        json.key("ts").raw(microseconds_now().c_str());
        if (!begins) return;
        json.key("args").object([&] {
            json.key("base").string(Text::format("%p", event->base).c_str());
            json.key("length").number(event->length);
            json.key("origin").string(name_of(info.origin));
            json.key("device").number(info.device);
        });
    });
    has_events = true;
    (void)out.write_to(output, O_APPEND);  // a full disk is no reason to disturb the program
}

}  // namespace

void start_timeline(const char* path) {
    MLC_ASSERT(output == nullptr && path[0] == '/');
    const ProcessInfo process = ProcessInfo::current();
    output = path;
    writer_pid = process.pid;
    OutputBuffer out;
    out.append("[");  // closed by finish_timeline
    JsonWriter json(out);
    json.object([&] {
        json.key("name").string("process_name");
        json.key("ph").string("M");
        json.key("pid").number(writer_pid);
        json.key("args").object([&] {
            const Text name = Text::format("%s %ld", process.rank ? "rank" : "process",
                                           process.rank.value_or(writer_pid));
            json.key("name").string(name.c_str());
        });
    });
    if (!out.save_as(output)) return;
    subscription =
        track::subscribe(
            {.handler = append_event, .events = kLifetimeEvents, .flags = MLC_SUBSCRIBE_REPLAY})
            .value_or(subscription);
}

void finish_timeline(bool keep_if_empty) {
    if (getpid() != writer_pid) return;
    event::unsubscribe(subscription);
    OutputBuffer out;
    out.append("]\n");
    (void)out.write_to(output, O_APPEND);
    if (!has_events && !keep_if_empty) unlink(output);
}

}  // namespace mlc::report
