#include "stream/caller_stream.hpp"

#include "stream/order.hpp"

namespace mlc::stream {
namespace {

// Any use of the legacy stream invalidates a capture on a blocking stream.
bool beside_captures(const CallerStream& caller, FunctionRef<bool()> use) {
    if (caller.id == 0) return false;
    if (!is_legacy(caller.handle)) return use();
    const NoCapture no_capture;
    return no_capture && use();
}

// An event can be recorded only on a stream of its own context, but any stream can wait for it.
Result record_across_contexts(const CallerStream& caller, Handle event) {
    return with_own_stream([&](Stream relay) {
        Result result = kSuccess;
        {
            const ScopedContext scope(caller.foreign);
            Handle theirs = nullptr;
            result = calls().create_event(&theirs, cuda::kEventDisableTiming);
            if (result != kSuccess) return result;
            result = calls().record_event(theirs, caller.handle);
            if (result == kSuccess) result = calls().wait_event(relay, theirs, 0);
            calls().destroy_event(theirs);
        }
        return result == kSuccess ? calls().record_event(event, relay) : result;
    });
}

}  // namespace

Result identify(Stream stream, const TrackedContext& context, CallerStream& caller) {
    if (const Result result = identify(stream, caller)) return result;
    caller.blocking = caller.id != 0 && is_default(stream);
    if (caller.id == 0 || is_default(stream)) return kSuccess;
    const Result result = calls().stream_context(stream, &caller.foreign);
    if (caller.foreign == context.handle) caller.foreign = nullptr;
    unsigned flags = 0;
    caller.blocking = result == kSuccess && caller.foreign == nullptr &&
                      calls().stream_flags(stream, &flags) == kSuccess &&
                      (flags & cuda::kStreamNonBlocking) == 0;
    return result;
}

bool record(const CallerStream& caller, Handle event) {
    if (caller.foreign != nullptr) return record_across_contexts(caller, event) == kSuccess;
    return beside_captures(caller,
                           [&] { return record_unwatched(event, caller.handle) == kSuccess; });
}

bool make_wait(const CallerStream& caller, Handle event) {
    return beside_captures(caller,
                           [&] { return calls().wait_event(caller.handle, event, 0) == kSuccess; });
}

bool is_busy(const CallerStream& caller) {
    return beside_captures(caller,
                           [&] { return calls().query_stream(caller.handle) == cuda::kNotReady; });
}

Result with_own_stream(FunctionRef<Result(Stream)> use) {
    Stream own = nullptr;
    if (const Result result = calls().create_stream(&own, cuda::kStreamNonBlocking)) return result;
    const Result result = use(own);
    calls().destroy_stream(own);
    return result;
}

}  // namespace mlc::stream
