#include "zero_copy/pools/release.hpp"

#include "stream/capture.hpp"
#include "zero_copy/pools/store.hpp"
#include "zero_copy/pools/survivors.hpp"

namespace mlc::zero_copy::pools {
namespace {

// Unused slabs that each context keeps beyond its pools' thresholds. A loop that allocates, sends
// and frees then meets the same slab again, which its peer still has mapped.
constexpr std::size_t kWarmReserve = 18 * kMiB;

// A loop may need more than that. If a slab has to be made again after its like was released, waits
// for streams keep that much more, up to this.
constexpr std::size_t kMostLoopBytes = 256 * kMiB;

struct Request {
    KnownContext* context;
    std::size_t reserve;
    bool ignores_thresholds = false;
    const CudaPool* only = nullptr;
    std::uint64_t finished = 0;  // the work before the frees up to here has ended
};

bool is_unwanted(const Slab& slab) MLC_REQUIRES(pools_lock) {
    return slab.chunk != 0 || slab.trimmed || slab.store->pool->handle == nullptr;
}

// What is too large for the reserve goes first, then what has been unused for longest.
const Slab* next_to_release(const Request& request) MLC_REQUIRES(pools_lock) {
    const Slab* oldest = nullptr;
    std::size_t unused = 0;
    for (const Slab& slab : slabs) {
        if (slab.used != 0 || slab.last_free > request.finished) continue;
        const Store& store = *slab.store;
        const bool in_reach =
            slab.chunk != 0 ? !slab.reservation.empty() : store.context == request.context;
        if (!in_reach || (request.only != nullptr && store.pool != request.only)) continue;
        if (is_unwanted(slab)) return &slab;
        if (!request.ignores_thresholds && !exceeds_threshold(*store.pool)) continue;
        if (slab.length > request.reserve) return &slab;
        unused += slab.length;
        if (oldest == nullptr || slab.last_free < oldest->last_free) oldest = &slab;
    }
    return unused > request.reserve ? oldest : nullptr;
}

// cuMemFree waits for the work of the slab's own context. Any other must be seen to have finished.
bool release_one(const Slab& slab) {
    const bool covered_by_free = slab.chunk == 0 && !slab.freed_abroad;
    if (!covered_by_free) slab.store->poll_streams();
    if (!remove_slab(slab.key, covered_by_free ? pool::Idle::kAll : pool::Idle::kFinished)) {
        return false;
    }
    if (slab.chunk != 0) {
        unmap_survivor(slab);
    } else {
        free_in_driver(slab);
    }
    return true;
}

// Needs the context to be current, and no capture.
bool release(const Request& request) {
    const NoRelease no_release;
    KnownContext& context = *request.context;
    bool any = false;
    for (;;) {
        Slab slab;
        bool is_surplus = false;
        {
            const Lock lock(pools_lock);
            const Slab* next = next_to_release(request);
            if (next == nullptr) break;
            slab = *next;
            is_surplus = !request.ignores_thresholds && !is_unwanted(slab);
            ++slab.store->users;
        }
        const bool released = release_one(slab);
        const Lock lock(pools_lock);
        --slab.store->users;
        any = any || released;
        if (released && is_surplus) {
            std::shift_right(context.released_lengths.begin(), context.released_lengths.end(), 1);
            context.released_lengths.front() = slab.length;
        } else if (Slab* kept = released ? nullptr : slabs.find(slab.key)) {
            kept->last_free = ++free_clock;  // for a later wait
            note_surplus(context);
        }
    }
    if (any) delete_finished_stores();
    return any;
}

// The context's handle if the request would release something; else null.
Context prepare(Request& request) MLC_REQUIRES(pools_lock) {
    request.finished = free_clock;
    const bool worthwhile = !NoRelease::applies() && next_to_release(request) != nullptr;
    return worthwhile ? request.context->handle : nullptr;
}

void release_if_idle(Context context, const Request& request) {
    const stream::ScopedContext scope(context);
    const stream::NoCapture no_capture;
    if (scope && no_capture && stream::current_context_is_idle()) release(request);
}

}  // namespace

Result release_after_context_wait(Context context, FunctionRef<Result()> wait) {
    if (context == nullptr && calls().current_context(&context) != kSuccess) return wait();
    Request request{nullptr, kWarmReserve};
    bool worthwhile = false;
    {
        const Lock lock(pools_lock);
        request.context = find_context(context);
        if (request.context != nullptr && request.context->check_after_context &&
            !NoRelease::applies()) {
            worthwhile = request.context->check_after_context = prepare(request) != nullptr;
        }
    }
    const Result result = wait();
    if (result != kSuccess || !worthwhile) return result;
    const stream::ScopedContext scope(context);
    if (const stream::NoCapture no_capture; scope && no_capture) release(request);
    return result;
}

Result release_after_stream_wait(FunctionRef<Result()> wait) {
    const Result result = wait();
    Context context = nullptr;
    if (result != kSuccess || calls().current_context(&context) != kSuccess) return result;
    Request request{};
    {
        const Lock lock(pools_lock);
        KnownContext* known = find_context(context);
        if (known == nullptr || !known->check_after_stream || NoRelease::applies()) return result;
        request = {known, kWarmReserve + known->loop_bytes};
        known->check_after_stream = prepare(request) != nullptr;
        if (!known->check_after_stream) return result;
    }
    release_if_idle(context, request);
    return result;
}

void release_where_idle() {
    for_each_context([](KnownContext& known) {
        Request request{&known, SIZE_MAX};
        Context context = nullptr;
        {
            const Lock lock(pools_lock);
            note_surplus(known);
            context = prepare(request);
        }
        if (context != nullptr) release_if_idle(context, request);
    });
}

void release_before_growth(KnownContext& context, const CudaPool& pool) {
    Request request{&context, kWarmReserve, true, &pool};
    Context handle = nullptr;
    {
        const Lock lock(pools_lock);
        handle = prepare(request);
    }
    if (handle != nullptr) release_if_idle(handle, request);
}

bool release_for_lack_of_memory(const CudaPool* pool) {
    bool any = false;
    for_each_context([&](KnownContext& known) {
        Request request{.context = &known, .reserve = 0, .ignores_thresholds = true, .only = pool};
        Context context = nullptr;
        {
            const Lock lock(pools_lock);
            known.loop_bytes = 0;
            context = prepare(request);
        }
        if (context == nullptr) return;
        const stream::ScopedContext scope(context);
        const stream::NoCapture no_capture;
        if (scope && no_capture && calls().synchronize_context() == kSuccess) {
            any = release(request) || any;
        }
    });
    return any;
}

void note_surplus(KnownContext& context) {
    context.check_after_context = context.check_after_stream = true;
}

void note_surplus_everywhere() {
    for_each_context([](KnownContext& context) {
        const Lock lock(pools_lock);
        note_surplus(context);
    });
}

bool exceeds_threshold(const CudaPool& pool) {
    return pool.handle == nullptr || pool.reserved.now > pool.threshold;
}

void note_new_slab(KnownContext& context, std::size_t length) {
    note_surplus(context);  // the others may now be above the threshold
    auto* const released = std::ranges::find(context.released_lengths, length);
    if (released == context.released_lengths.end()) return;
    *released = 0;
    if (context.loop_bytes + length <= kMostLoopBytes) context.loop_bytes += length;
}

}  // namespace mlc::zero_copy::pools
