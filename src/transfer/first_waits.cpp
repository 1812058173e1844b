#include "transfer/first_waits.hpp"

#include "base/clock.hpp"
#include "stream/context_wait.hpp"
#include "transfer/gpu_state.hpp"
#include "transfer/streams.hpp"

namespace mlc::transfer {
namespace {

using cuda::kContextSyncMemops, cuda::kSuccess, stream::calls;

// A look at a busy context takes a millisecond, so a miss is followed by a pause.
bool may_wait_now(Gpu& gpu) {
    constexpr std::int64_t kPause = 100'000'000;
    if (nanoseconds_now() < gpu.next_idle_look.load()) return false;
    if (is_seen_idle(gpu)) return true;
    gpu.next_idle_look = nanoseconds_now() + kPause;
    return false;
}

// Stock may not wait in this call after all, so this wait ends after a second.
bool may_wait_after_work(Gpu& gpu) {
    using stream::Patience;
    if (!stream::NoCapture()) return false;
    if (stream::has_context_events())
        return stream::context_work_finishes(Patience::kBrief) && is_seen_idle(gpu);
    return stream::becomes_true([&] { return are_programs_streams_idle(gpu); }, Patience::kBrief);
}

// The current context's, if SYNC_MEMOPS is not among them.
std::optional<unsigned> asynchronous_flags() {
    unsigned flags = 0;
    if (!stream::bind_calls() || calls().context_flags(&flags) != kSuccess) return std::nullopt;
    return (flags & kContextSyncMemops) == 0 ? std::optional(flags) : std::nullopt;
}

}  // namespace

void make_context_synchronous(Gpu& gpu) {
    if (gpu.is_synchronous.load()) return;
    const InContext scope(gpu);
    if (!scope) return;
    if (const std::optional<unsigned> flags = asynchronous_flags()) {
        const bool is_first = !gpu.is_past_first_wait.exchange(true);
        if (!(is_first ? may_wait_after_work(gpu) : may_wait_now(gpu))) return;
        const stream::NoCapture no_capture;
        if (!no_capture) return;
        calls().set_context_flags(*flags | kContextSyncMemops);
    }
    gpu.is_synchronous = true;
}

bool may_wait_for_context() {
    Gpu* const gpu = gpu_of_thread();
    return gpu != nullptr && may_wait_now(*gpu);
}

// Beside a capture the call would fail, and end the capture.
bool skips_context_flags(unsigned flags) {
    if ((flags & kContextSyncMemops) == 0 || !asynchronous_flags()) return false;
    if (!stream::NoCapture()) return true;
    return !UnchangedCall::is_so() && !may_wait_for_context();
}

bool skips_free(Address base) {
    const mlc_info_t allocation = describe(base);
    if (allocation.kind != MLC_KIND_DEVICE || allocation.length != 1) return false;
    Gpu* const gpu = gpu_for(allocation);
    return gpu != nullptr && !may_wait_now(*gpu);
}

}  // namespace mlc::transfer
