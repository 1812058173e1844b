#include "transfer/first_waits.hpp"

#include "base/log.hpp"
#include "cuda/hooks/captures.hpp"
#include "stream/context_wait.hpp"
#include "transfer/gpu_state.hpp"

namespace mlc::transfer {
namespace {

using cuda::kContextSyncMemops, cuda::kSuccess, stream::calls;

constinit std::atomic<bool> has_skipped{false};

// Only the first miss takes long. Without context events there is no telling.
bool stays_busy(Gpu& gpu) {
    const InContext scope(gpu);
    if (!scope || !stream::has_context_events()) return false;
    const bool is_busy = has_skipped.load()
                             ? !is_seen_idle(gpu)
                             : !stream::context_work_finishes(stream::Patience::kBrief);
    if (is_busy) MLC_DEBUG_LOG("transfer: the context is busy, so a wait for it is left out");
    has_skipped.store(is_busy);
    return is_busy;
}

// The current context's, if SYNC_MEMOPS is not among them.
std::optional<unsigned> asynchronous_flags() {
    unsigned flags = 0;
    if (!stream::bind_calls() || calls().context_flags(&flags) != kSuccess) return std::nullopt;
    return (flags & kContextSyncMemops) == 0 ? std::optional(flags) : std::nullopt;
}

}  // namespace

bool skips_context_flags(unsigned flags) {
    if ((flags & kContextSyncMemops) == 0 || !asynchronous_flags()) return false;
    Gpu* const gpu = gpu_of_thread();
    return gpu != nullptr && stays_busy(*gpu);
}

bool skips_free(Address base) {
    const mlc_info_t allocation = describe(base);
    if (allocation.kind != MLC_KIND_DEVICE || allocation.length != 1) return false;
    Gpu* const gpu = gpu_for(allocation);
    return gpu != nullptr && stays_busy(*gpu);
}

void make_context_synchronous(Gpu& gpu) {
    const InContext scope(gpu);
    const std::optional<unsigned> flags = scope ? asynchronous_flags() : std::nullopt;
    // The wait would spoil a capture.
    if (flags && !cuda::is_any_capture_listed() && !stays_busy(gpu))
        calls().set_context_flags(*flags | kContextSyncMemops);
}

bool has_skipped_wait() { return has_skipped.load(std::memory_order_relaxed); }

}  // namespace mlc::transfer
