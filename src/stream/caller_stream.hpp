// The stream that a pool's caller names, and how it is ordered with an event of the pool's.
#pragma once

#include "stream/capture.hpp"

namespace mlc::stream {

// A default stream is that of the current context and thread.
struct CallerStream {
    Stream handle = nullptr;
    UniqueId id = 0;  // zero for MLC_ANY_STREAM, and in a capture, which asking would invalidate
    bool capturing = false;
    bool blocking = false;      // known to be ordered with the legacy stream of the pool's context
    Context foreign = nullptr;  // the stream's context, if that is known not to be the pool's
};

constexpr UniqueId kLegacyMark = UniqueId{1} << 63;  // in the id of a legacy stream

[[gnu::always_inline]] inline Result identify(Stream stream, CallerStream& caller) {
    caller = {.handle = stream};
    if (stream == MLC_ANY_STREAM) return kSuccess;
    caller.capturing = is_capturing(stream);
    if (caller.capturing) return kSuccess;
    if (!is_legacy(stream)) return calls().stream_id(stream, &caller.id);
    // Asking for the legacy stream's id crashes driver 580 while another thread captures.
    const Result result = calls().context_id(nullptr, &caller.id);
    caller.id |= kLegacyMark;
    return result;
}

// Also sets `blocking` and `foreign`. The context must be current.
Result identify(Stream stream, const TrackedContext& context, CallerStream& caller);

// Each is false if the stream cannot be used now without harming a capture.
bool record(const CallerStream& caller, Handle event);
bool make_wait(const CallerStream& caller, Handle event);
bool is_busy(const CallerStream& caller);

// Runs `use` on a new stream of the current context, which is ordered with no other.
Result with_own_stream(FunctionRef<Result(Stream)> use);

}  // namespace mlc::stream
