// Streams. Work runs at once, inside the call that submits it, unless something holds it back: a
// wait for a word or an event, or a host function. It then runs when a later call, or a thread that
// exists only meanwhile, finds it unblocked.
#pragma once

#include <deque>
#include <functional>

#include "context.hpp"

namespace mlc::sim {

struct Graph;

// Called under the driver's lock until it returns true.
using Work = std::function<bool()>;

struct Capture {
    std::shared_ptr<Graph> graph;
    const Stream* origin;
    bool invalidated = false;
    bool ended = false;
    uint64_t id = next_id();
};

// A point in a stream's work.
struct Position {
    std::shared_ptr<Stream> stream;
    uint64_t count;
};
using Positions = std::vector<Position>;

struct Stream : Object, std::enable_shared_from_this<Stream> {
    bool capturing() const { return capture && !capture->ended; }
    bool is_independent() const;  // of all other streams

    std::shared_ptr<Context> context;
    uint64_t id = next_id();
    unsigned flags = 0;
    bool legacy = false;
    bool has_waited = false;  // for an event
    std::deque<Work> queue;
    uint64_t finished = 0;  // how much has left the queue
    Positions follows;      // what its queue waits for, directly or not
    std::shared_ptr<Capture> capture;
};

constexpr unsigned kStreamNonBlocking = 1;

struct Event : Object {
    std::shared_ptr<Context> context;
    Positions positions;
    bool interprocess = false;
    std::shared_ptr<Capture> capture;
};

// A null handle means the legacy stream, or in a _ptsz or _ptds entry the thread's own.
void set_per_thread_default(bool per_thread);
Result find_stream(Handle handle, std::shared_ptr<Stream>& stream);

Result submit(Stream& stream, Work work);
Result submit_wait(Stream& stream, Positions positions);

bool all_streams_idle();
Positions end_of(Stream& stream);
Positions end_of(const Context& context);
bool poll(const Positions& positions);

// Whether the stream's next work is sure to come after them.
bool is_ordered_after(Stream& stream, const Positions& positions);

// Drops the lock while it waits, so look up again whatever was found before.
void wait_for(const Positions& positions);
void wait_for_context(const Context& context);  // likewise

void end_streams_of(Context& context);

// Synchronising is also when queued frees of plain memory happen, and when pools shrink.
void settle(const Stream* only);

// Fail, and invalidate the capture, if the call is one that a capture in progress forbids.
Result check_not_capturing(Stream& stream);
Result check_no_capture_in(const Context& context);
Result check_no_strict_capture();
Result check_no_implicit_capture(const Stream& stream);

void crash_if_another_thread_captures(Context& context);

}  // namespace mlc::sim
