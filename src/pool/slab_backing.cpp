#include "pool/slab_backing.hpp"

#include <utility>

#include "base/log.hpp"
#include "cuda/hooks/override.hpp"
#include "pool/pool_table.hpp"
#include "stream/order.hpp"

namespace mlc::pool::slab_backing {
namespace {

constexpr std::size_t kPage = 2 * kMiB;            // the driver's unit
constexpr std::size_t kLargeSlabStep = 32 * kMiB;  // in which CUDA's pool grows too

namespace entry = cuda::entry;

// For an allocation that has failed. There is none while a pool that may not wait is growing.
constinit thread_local std::optional<Patience> patience_to_trim = Patience::kBrief;

// Only context events can show that freeing a slab would wait for no kernel.
template <class... Parameters>
Result on_allocate(cuda::Next<Parameters...> next, Parameters... arguments) {
    const Result result = next(arguments...);
    const bool again = result == cuda::kOutOfMemory && patience_to_trim &&
                       stream::has_context_events() &&
                       trim_pools_of_idle_contexts(*patience_to_trim);
    return again ? next(arguments...) : result;
}

template <class... Entries>
constexpr std::array kOverridesOf{cuda::kOverride<Entries, on_allocate>...};

constexpr auto kOverrides =
    kOverridesOf<entry::cuMemAlloc_v2, entry::cuMemAllocPitch_v2, entry::cuMemAllocManaged,
                 entry::cuMemAllocHost_v2, entry::cuMemHostAlloc, entry::cuMemCreate,
                 entry::cuMemAllocAsync, entry::cuMemAllocAsync_ptsz,
                 entry::cuMemAllocFromPoolAsync, entry::cuMemAllocFromPoolAsync_ptsz,
                 entry::cuArrayCreate_v2, entry::cuArray3DCreate_v2, entry::cuMipmappedArrayCreate,
                 entry::cuCtxSetLimit>;

void install_overrides_once() {
    static constinit std::atomic<bool> installed{false};
    if (installed.load() || !stream::hooks_see_streams() || installed.exchange(true)) return;
    std::optional<Text> refusal = stream::follow_events();
    if (!refusal) refusal = cuda::install_overrides(calls(), cuda::Stage::kPool, kOverrides);
    if (refusal) MLC_DEBUG_LOG("slab pool: no overrides: %s", refusal->c_str());
}

Result allocate_slab(mlc_kind_t kind, std::size_t length, Address& base) {
    DevicePointer device = 0;
    void* host = nullptr;
    const Result result = kind == MLC_KIND_DEVICE ? calls().allocate_device(&device, length)
                          : kind == MLC_KIND_MANAGED
                              ? calls().allocate_managed(&device, length, cuda::kAttachGlobal)
                              : calls().allocate_pinned(&host, length, cuda::kHostPortable);
    base = host != nullptr ? address_of(host) : device;
    MLC_DEBUG_LOG("slab pool: new slab of %zu bytes at %p: driver result %d", length,
                  pointer_to(base), result);
    return result;
}

// The driver waits for the context in each of these frees. If the context has been destroyed, its
// slabs are gone already.
void release_idle_slabs(Pool& pool, std::size_t keep) {
    pool.release_idle_slabs(keep, [&](Range range) {
        if (!pool.owner->is_alive()) return;
        MLC_DEBUG_LOG("slab pool: freeing the slab of %zu bytes at %p", range.length(),
                      pointer_to(range.begin));
        if (pool.attr.kind == MLC_KIND_PINNED) {
            calls().free_pinned(pointer_to(range.begin));
        } else {
            calls().free_device(range.begin);
        }
    });
}

// A kernel may be waiting for this very thread, so slabs are freed only once the context's work has
// been seen to finish. Where that cannot be seen, the pool's own fences must do.
Result release_when_idle(Pool& pool, std::size_t keep, Patience patience) {
    if (stream::capture_in_progress(*pool.owner)) return cuda::kCaptureUnsupported;
    {
        const Lock lock(pool.mutex);
        if (pool.usage.reserved <= keep || pool.heap.idle_bytes() == 0) return kSuccess;
    }
    const bool idle = stream::has_context_events()
                          ? stream::context_work_finishes(patience)
                          : stream::becomes_true([&] { return pool.poll_fences(); }, patience);
    if (!idle) return cuda::kNotReady;
    const stream::NoCapture no_capture;
    if (!no_capture) return cuda::kCaptureUnsupported;
    release_idle_slabs(pool, keep);
    return kSuccess;
}

// Gets a block from a pool that the fast path has failed in. Needs a ScopedContext.
class Search {
  public:
    Search(Pool& pool, const Request& request, const CallerStream& caller)
        : pool_(pool), request_(request), caller_(caller) {}

    // From the cheapest source to the most expensive.
    Result run(Block*& block) {
        pool_.poll_fences();
        const bool found = reuse(request_) || reuse_unrecorded(Patience::kNone) ||
                           reuse_to_bound_growth() || grow_generously() || grow(request_.size) ||
                           (result_ == cuda::kOutOfMemory && make_do());
        block = block_;
        return found ? kSuccess : result_;
    }

  private:
    bool may_wait() const { return pool_.may_wait() && !caller_.capturing; }

    bool reuse(const Request& request, bool may_add_wait = false) {
        block_ = pool_.reuse(request, caller_, may_add_wait);
        return block_ != nullptr;
    }

    // For frees that have no event.
    bool reuse_unrecorded(Patience patience) {
        std::uint64_t serial = 0;
        {
            const Lock lock(pool_.mutex);
            if (!pool_.heap.has_unrecorded_fence() || !fits_in_free_blocks()) return false;
            serial = pool_.heap.last_serial();
        }
        if (stream::capture_in_progress(*pool_.owner)) return false;
        const bool finished =
            stream::has_context_events()
                ? stream::context_work_finishes(patience)
                : patience != Patience::kNone && stream::wait_for_context(*pool_.owner) == kSuccess;
        if (!finished) return false;
        {
            const Lock lock(pool_.mutex);
            pool_.heap.finish_up_to(serial);
        }
        return reuse(request_);
    }

    bool fits_in_free_blocks() MLC_REQUIRES(pool_.mutex) {
        return pool_.heap.find(request_, [](const Block&) { return true; }) != nullptr;
    }

    // Frees that have no event may not more than double the pool.
    bool reuse_to_bound_growth() {
        if (!may_wait()) return false;
        {
            const Lock lock(pool_.mutex);
            const std::size_t used = pool_.usage.used + request_.size;
            const std::size_t bound = 2 * std::max(pool_.usage.used_peak, used);
            if (used + pool_.heap.fenced_bytes() <= std::max(bound, kLargeSlabStep)) return false;
        }
        return reuse_unrecorded(Patience::kBrief);
    }

    bool grow(std::size_t length) {
        const auto source = [&](std::size_t granted, Address& base) {
            const Patience patience = std::exchange(patience_to_trim_, Patience::kNone);
            patience_to_trim = pool_.may_wait() ? std::optional(patience) : std::nullopt;
            const Result result = allocate_slab(pool_.attr.kind, granted, base);
            patience_to_trim = Patience::kBrief;
            return result;
        };
        result_ = pool_.grow(request_, length, caller_, source, block_);
        return result_ == kSuccess;
    }

    bool grow_generously() {
        if (may_wait() && stream::has_context_events() && has_much_waste()) {
            release_when_idle(pool_, 0, Patience::kNone);
        }
        return grow(preferred_slab_length());
    }

    bool has_much_waste() {
        const Lock lock(pool_.mutex);
        return pool_.heap.idle_bytes() >= std::max(pool_.usage.reserved / 64, kLargeSlabStep);
    }

    std::size_t preferred_slab_length() {
        if (request_.size_class == kSmall) return kPage;
        if (request_.must_be_alone && request_.size <= kLargeSlabStep) return request_.size;
        const Lock lock(pool_.mutex);
        // A buffer that keeps outgrowing slabs which cannot be freed yet leaves few of them behind.
        const std::size_t outgrown = pool_.heap.longest_idle_slab_below(request_.size);
        if (request_.size_class == kAlone) {
            return align_up(std::max(request_.size, outgrown / 4 * 7), kPage);
        }
        // Longer slabs waste less at their ends, so they grow with a pool that is filling up. One
        // whose free space is too fragmented is near its peak.
        const std::size_t reserved = pool_.usage.reserved;
        const bool filling = reserved - pool_.usage.used <= reserved / 16;
        const std::size_t share =
            std::clamp(filling ? reserved / 8 : 0, kLargeSlabStep, 8 * kLargeSlabStep);
        return align_up(std::max({request_.size, 2 * outgrown, share}), kPage);
    }

    // The pool cannot grow.
    bool make_do() {
        MLC_TRACE_LOG("slab pool: no new slab for %zu bytes; trying the rest", request_.size);
        Request anywhere = request_;
        anywhere.any_slab = true;
        if (reuse(anywhere)) return true;
        if (!may_wait()) return false;
        if (reuse(anywhere, /*may_add_wait=*/true)) return true;
        // Without context events, the caller's stream is the only other work that can be seen.
        const auto looks_idle = [&] {
            return stream::has_context_events() || !stream::is_busy(caller_);
        };
        if (releasing_could_help() && stream::becomes_true(looks_idle, Patience::kBrief)) {
            release_when_idle(pool_, 0, Patience::kLong);
        }
        if (grow(request_.size)) return true;
        request_ = anywhere;
        return reuse_unrecorded(Patience::kBrief);
    }

    bool releasing_could_help() {
        std::size_t available = kLargestBlock;
        std::size_t total = 0;
        if (pool_.attr.kind == MLC_KIND_DEVICE) calls().memory_info(&available, &total);
        const Lock lock(pool_.mutex);
        const std::size_t room = std::min(available, pool_.usage.room(pool_.usage.reserved));
        return request_.size <= room + pool_.heap.idle_bytes();
    }

    Pool& pool_;
    Request request_;
    const CallerStream& caller_;
    Block* block_ = nullptr;
    Result result_ = kSuccess;
    Patience patience_to_trim_ = Patience::kBrief;  // only the first try to grow has any
};

}  // namespace

mlc_status_t allocate(Pool& pool, const Request& request, Stream stream, Block*& block) {
    const ScopedContext scope(*pool.owner);
    if (!scope) return MLC_ERR_CONTEXT_GONE;
    CallerStream caller;
    if (const Result result = stream::identify(stream, *pool.owner, caller)) {
        return status_of(result);
    }
    install_overrides_once();
    pool.add_stream(caller);
    return status_of(Search(pool, request, caller).run(block));
}

bool free(Pool& pool, Block& block, Stream stream) {
    const ScopedContext scope(*pool.owner);
    if (!scope) return pool.free_finished(block);
    CallerStream caller;
    if (stream::identify(stream, *pool.owner, caller) != kSuccess) {
        MLC_TRACE_LOG("slab pool: stream %p is not valid; freeing after all streams", stream);
        caller = {.handle = MLC_ANY_STREAM};
    }
    return pool.free(block, caller);
}

Result trim(Pool& pool, std::size_t keep, Patience patience) {
    const ScopedContext scope(*pool.owner);
    if (scope) return release_when_idle(pool, keep, patience);
    if (!pool.owner->gone.load()) return cuda::kInvalidValue;
    release_idle_slabs(pool, keep);
    return kSuccess;
}

}  // namespace mlc::pool::slab_backing
