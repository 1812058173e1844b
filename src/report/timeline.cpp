// Each event opens the file and appends to it. That needs no lock, survives a crash (the format
// allows the closing bracket to be missing), and keeps no descriptor that the program could close
// and reuse.
#include "report/timeline.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <ctime>

#include "base/assert.hpp"
#include "base/bounded_wait.hpp"
#include "base/clock.hpp"
#include "base/environment.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "base/names.hpp"
#include "base/thread_id.hpp"
#include "report/collector.hpp"
#include "report/render.hpp"
#include "report/transfers.hpp"
#include "track/registration.hpp"
#include "track/replay.hpp"

namespace mlc::report {
namespace {

using Json = JsonWriter<OutputBuffer>;

constinit std::int64_t wall_clock_lead = 0;
constinit const char* output = nullptr;
constinit std::optional<long> rank;
constinit long writer_pid = 0;  // a forked child shares the file, and must leave it alone
constinit std::atomic<bool> is_open{false};
constinit std::atomic<int> writers{0};
constinit std::atomic<std::uint64_t> file_length{0};

constexpr std::string_view kClosing = "]\n";

// The program may change its limit at any time.
std::uint64_t most_bytes() {
    constexpr std::uint64_t kCap = std::uint64_t{256} << 20;
    rlimit limit{};
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? std::min<std::uint64_t>(kCap, limit.rlim_cur)
                                                : kCap;
}

// Returns its length.
[[gnu::noinline]] std::size_t begin_file() {
    OutputBuffer out;
    out.append("[");  // closed by finish_timeline
    JsonWriter json(out);
    json.object([&] {
        json.key("name").string("process_name");
        json.key("ph").string("M");
        json.key("pid").number(writer_pid);
        json.key("args").object([&] {
            const Text name =
                Text::format("%s %ld", rank ? "rank" : "process", rank.value_or(writer_pid));
            json.key("name").string(name.c_str());
        });
    });
    return out.save_as(output) ? out.length() : 0;
}

// The first call makes it, so that the small commands of a job's scripts leave none.
bool has_file() {
    static constinit std::atomic<bool> is_begun{false};
    static constinit std::atomic<bool> is_settled{false};
    if (!is_begun.exchange(true)) {
        file_length = begin_file();
        is_settled = true;
    }
    return wait_for_a_while([] { return is_settled.load(); }) && file_length != 0;
}

// An event that does not fit is left out whole, so that the file stays JSON.
void append(OutputBuffer& event) {
    const bool fits = (file_length += event.length()) + kClosing.size() <= most_bytes();
    if (fits && event.write_to(output, O_APPEND)) return;
    static constinit std::atomic<bool> has_warned{false};
    if (has_warned.exchange(true)) return;
    log(MLC_LOG_WARN, "events are missing from %s: %s", output,
        fits ? describe_error(errno) : "it has reached its size limit");
}

// Without %f, whose decimal point depends on the program's locale.
Text in_microseconds(std::int64_t nanoseconds) {
    return Text::format("%" PRId64 ".%03" PRId64, nanoseconds / 1000, nanoseconds % 1000);
}

// `time` is by the monotonic clock.
void add_event(const char* name, const char* category, const char* phase, std::int64_t time,
               FunctionRef<void(Json&)> write_rest) {
    if (!is_open || getpid() != writer_pid) return;
    const os::KeepErrno keep_errno;
    OutputBuffer out;
    out.append(",\n");
    Json json(out);
    json.object([&] {
        json.key("name").string(name);
        json.key("cat").string(category);
        json.key("ph").string(phase);
        json.key("pid").number(writer_pid);
        json.key("tid").number(thread_id());
        json.key("ts").raw(in_microseconds(time + wall_clock_lead).c_str());
        write_rest(json);
    });
    ++writers;
    if (is_open && has_file()) append(out);
    --writers;
}

void append_event(const mlc_event_t* event, void* /*arg*/) {
    const mlc_info_t& info = *event->info;
    const bool is_region = (event->type & (MLC_EVENT_REGION_BEGIN | MLC_EVENT_REGION_END)) != 0;
    const bool begins = (event->type & (MLC_EVENT_ALLOC | MLC_EVENT_REGION_BEGIN)) != 0;
    const auto region = is_region ? track::region_info(info.region) : std::nullopt;
    const char* name = is_region ? "region" : name_of(info.kind);
    if (region && region->name[0] != '\0') name = region->name;

    const auto write_rest = [&](Json& json) {
        json.key("id").string(
            Text::format("%#" PRIx64, is_region ? info.region.value : info.id).c_str());
        if (!begins) return;
        json.key("args").object([&] {
            json.key("base").string(Text::format("%p", event->base).c_str());
            json.key("length").number(event->length);
            json.key("origin").string(name_of(info.origin));
            json.key("device").number(info.device);
        });
    };
    add_event(name, is_region ? "region" : "allocation", begins ? "b" : "e", nanoseconds_now(),
              write_rest);
}

}  // namespace

void start_timeline(const char* path) {
    MLC_ASSERT(output == nullptr && path[0] == '/');
    output = path;
    writer_pid = getpid();
    rank = rank_from_launcher();
    wall_clock_lead = nanoseconds_now(CLOCK_REALTIME) - nanoseconds_now();
    if (!is_descendant() && !has_file()) return;
    is_open = true;
    (void)start_collecting();  // which tells of the calls and the copies
    (void)track::subscribe(
        {.handler = append_event, .events = kLifetimeEvents, .flags = MLC_SUBSCRIBE_REPLAY});
}

bool has_timeline() { return is_open.load(std::memory_order_relaxed); }

void add_to_timeline(const Copy& copy) {
    if (!has_timeline()) return;
    const auto write_rest = [&](Json& json) {
        json.key("args").object([&] {
            json.key("base").string(Text::format("%p", pointer_to(copy.range.begin)).c_str());
            json.key("length").number(copy.range.length());
            json.key("direction").string(copy.is_outgoing ? "out" : "in");
        });
    };
    add_event(kPathNames[static_cast<std::size_t>(copy.path)], "copy", "i", nanoseconds_now(),
              write_rest);
}

void add_to_timeline(const Stretch& stretch) {
    add_event(stretch.name, stretch.category, "X", stretch.start,
              [&](Json& json) { json.key("dur").raw(in_microseconds(stretch.duration).c_str()); });
}

void finish_timeline() {
    if (getpid() != writer_pid || !is_open.exchange(false)) return;
    // Not for long: a signal handler that calls exit may have interrupted a writer.
    wait_for_a_while([] { return writers == 0; }, 100'000);
    OutputBuffer out;
    out.append(kClosing);
    if (file_length != 0) (void)out.write_to(output, O_APPEND);
}

}  // namespace mlc::report
