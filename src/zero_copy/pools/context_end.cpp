#include "zero_copy/pools/context_end.hpp"

#include "stream/capture.hpp"
#include "zero_copy/pools/peer_access.hpp"
#include "zero_copy/pools/store.hpp"
#include "zero_copy/pools/survivors.hpp"

namespace mlc::zero_copy::pools {
namespace {

KnownContext* known_primary(Device device) {
    KnownContext* found = nullptr;
    for_each_context([&](KnownContext& context) {
        const Lock lock(pools_lock);
        if (context.is_primary && context.device == device) found = &context;
    });
    return found;
}

bool lies_in(const Slab& slab, const KnownContext& context) {
    return slab.chunk == 0 && slab.store->context == &context;
}

bool has_blocks_out(const KnownContext& context) MLC_REQUIRES(pools_lock) {
    return std::ranges::any_of(
        slabs, [&](const Slab& slab) { return lies_in(slab, context) && slab.used != 0; });
}

// Unused slabs first, to make room for the copies.
std::optional<Slab> next_to_evacuate(const KnownContext& context) {
    const Lock lock(pools_lock);
    std::optional<Slab> found;
    for (const Slab& slab : slabs) {
        if (!lies_in(slab, context)) continue;
        found = slab;
        if (slab.used == 0) break;
    }
    return found;
}

// The slab and its first block are hidden meanwhile, or its free would be taken for the block's.
void turn_into_survivor(Slab slab, cuda::AllocationHandle chunk) {
    pool::Block* const first = blocks.extract(slab.key);
    {
        const Lock lock(pools_lock);
        slabs.erase(slabs.find(slab.key));
    }
    free_in_driver(slab);
    if (first != nullptr) blocks.insert(*first);
    slab.chunk = chunk;
    const Lock lock(pools_lock);
    slabs.insert(slab);
}

// One slab at a time, so that this needs little memory beyond what is in use.
void evacuate(const KnownContext& context) {
    const NoRelease no_release;
    const stream::ScopedContext scope(context.handle);
    if (!next_to_evacuate(context)) return;
    if (const stream::NoCapture no_capture; no_capture) calls().synchronize_context();
    while (const std::optional<Slab> slab = next_to_evacuate(context)) {
        if (slab->used != 0) {
            if (const auto chunk = copy_to_chunk(slab->range(), context.device)) {
                turn_into_survivor(*slab, chunk);
                continue;
            }
            warn_of_loss(slab->key, "there is no memory for a copy");
        }
        abandon_slab(slab->key);
        free_in_driver(*slab);
    }
}

// The context has ended, or has been evacuated.
void forget(KnownContext& context) {
    while (const std::optional<Slab> slab = next_to_evacuate(context)) abandon_slab(slab->key);
    forget_peer_access_to(context.handle);
    const Lock lock(pools_lock);
    close_stores_of(context);
    context.handle = nullptr;
}

Result end_context(KnownContext* context, FunctionRef<Result()> forward) {
    if (context == nullptr) return forward();
    evacuate(*context);
    const KnownContext before = *context;
    forget(*context);
    if (before.is_held) calls().release_primary(before.device);
    const Result result = forward();
    map_survivors();
    delete_finished_stores();
    return result;
}

}  // namespace

Result on_reset(cuda::Next<Device> next, Device device) {
    if (!primary_is_active(device)) return next(device);
    const Result result = end_context(known_primary(device), [&] { return next(device); });
    forget_peer_access_from(device);
    return result;
}

Result on_destroy_context(cuda::Next<Context> next, Context context) {
    KnownContext* known = nullptr;
    Context current = nullptr;
    if (calls().current_context(&current) == kSuccess) {
        const Lock lock(pools_lock);
        known = find_context(context);
        if (known != nullptr && known->is_primary) known = nullptr;  // the driver will refuse
    }
    return end_context(known, [&] { return next(context); });
}

// CUDA does not say which release is the last, and libraries release often. So rather than copy
// blocks each time, we keep a reference of our own while any is out.
Result on_release_primary(cuda::Next<Device> next, Device device) {
    if (!primary_is_active(device)) return next(device);
    KnownContext* const context = known_primary(device);
    if (context != nullptr) {
        bool hold = false;
        bool was_held = false;
        {
            const Lock lock(pools_lock);
            hold = has_blocks_out(*context);
            was_held = std::exchange(context->is_held, hold);
        }
        if (hold && !was_held) return kSuccess;  // the program's reference becomes ours
        if (was_held && !hold) next(device);
    }
    const Result result = next(device);
    if (!primary_is_active(device)) {
        forget_peer_access_from(device);
        if (context != nullptr) forget(*context);
        delete_finished_stores();
    }
    return result;
}

}  // namespace mlc::zero_copy::pools
