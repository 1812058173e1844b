// The order in which submitted work runs.

#include <unistd.h>

#include <thread>

#include "graph.hpp"
#include "stream.hpp"

namespace mlc::sim {
namespace {

constexpr useconds_t kPollInterval = 100;

struct Scheduler {
    std::vector<std::shared_ptr<Stream>> busy;
    bool watched = false;
};
Scheduler& scheduler() { return immortal<Scheduler>(); }

bool reached(const Positions& positions) {
    return std::ranges::all_of(positions, [](auto& at) { return at.stream->finished >= at.count; });
}

template <class Select>
Positions ends_of_busy_streams(Select select) {
    Positions ends;
    for (const auto& stream : scheduler().busy) {
        if (select(*stream)) ends.push_back({stream, stream->finished + stream->queue.size()});
    }
    return ends;
}

// The legacy stream and the blocking streams of its context wait for each other.
bool implicitly_ordered(const Stream& one, const Stream& other) {
    return one.context == other.context && one.legacy != other.legacy &&
           !((one.flags | other.flags) & kStreamNonBlocking);
}

void add_latest(Positions& positions, const Positions& more) {
    for (const Position& at : more) {
        const auto same = std::ranges::find(positions, at.stream, &Position::stream);
        if (same == positions.end()) {
            positions.push_back(at);
        } else {
            same->count = std::max(same->count, at.count);
        }
    }
}

void advance() {
    for (bool moved = true; std::exchange(moved, false);) {
        for (const auto& stream : scheduler().busy) {
            for (; !stream->queue.empty() && stream->queue.front()(); moved = true) {
                stream->queue.pop_front();
                ++stream->finished;
            }
            if (stream->queue.empty()) stream->follows.clear();
        }
    }
    std::erase_if(scheduler().busy, [](auto& stream) { return stream->queue.empty(); });
}

void let_others_run() {
    unlock();
    usleep(kPollInterval);
    lock();
}

void watch() {
    const Locked locked;
    for (advance(); !all_streams_idle(); advance()) let_others_run();
    scheduler().watched = false;
}

}  // namespace

Result submit(Stream& stream, Work work) {
    if (stream.capturing()) return capture_node(stream, {.work = std::move(work)});
    while (stream.context->owner().closes != 0) let_others_run();
    SIM_TRY(check_no_implicit_capture(stream));
    if (all_streams_idle() && work()) return kSuccess;

    Positions before =
        ends_of_busy_streams([&](Stream& other) { return implicitly_ordered(stream, other); });
    if (stream.queue.empty()) scheduler().busy.push_back(stream.shared_from_this());
    add_latest(stream.follows, before);
    if (!before.empty()) stream.queue.emplace_back([before] { return reached(before); });
    stream.queue.push_back(std::move(work));
    advance();
    if (!all_streams_idle() && !std::exchange(scheduler().watched, true)) {
        std::thread(watch).detach();
    }
    return kSuccess;
}

Result submit_wait(Stream& stream, Positions positions) {
    SIM_TRY(submit(stream, [positions] { return reached(positions); }));
    if (!stream.capturing() && !stream.queue.empty()) add_latest(stream.follows, positions);
    return kSuccess;
}

bool all_streams_idle() { return scheduler().busy.empty(); }

Positions end_of(Stream& stream) {
    Positions ends = ends_of_busy_streams([&](Stream& other) {
        return &other == &stream || (stream.legacy && implicitly_ordered(stream, other));
    });
    add_latest(ends, stream.follows);
    return ends;
}

bool is_ordered_after(Stream& stream, const Positions& positions) {
    const Positions ends = end_of(stream);
    return std::ranges::all_of(positions, [&](const Position& at) {
        const auto end = std::ranges::find(ends, at.stream, &Position::stream);
        return at.count <= at.stream->finished || (end != ends.end() && at.count <= end->count);
    });
}

Positions end_of(const Context& context) {
    return ends_of_busy_streams([&](Stream& stream) {
        return stream.context.get() == &context || stream.context->parent.get() == &context;
    });
}

bool poll(const Positions& positions) {
    advance();
    return reached(positions);
}

void wait_for(const Positions& positions) {
    while (!poll(positions)) let_others_run();
}

void wait_for_context(const Context& context) {
    ++counters.context_waits;
    wait_for(end_of(context));
}

}  // namespace mlc::sim
