#include "zero_copy/pools/allocation.hpp"

#include "base/log.hpp"
#include "cuda/hooks/captures.hpp"
#include "track/blocks.hpp"
#include "zero_copy/pools/release.hpp"
#include "zero_copy/pools/store.hpp"

namespace mlc::zero_copy::pools {
namespace {

using pool::Block;

bool any_capture() { return cuda::captures_listed.load() != 0; }

// kSuccess if work can be queued in the stream without being captured.
Result check_not_captured(Stream stream) {
    int status = 0;
    if (const Result result = calls().is_capturing(stream, &status)) return result;
    return status == 0 ? kSuccess : cuda::kInvalidValue;
}

// Whether a capture on another stream forbids this call depends on its mode and on its thread's,
// and the call must then invalidate it. The driver knows all that.
Result check_allowed_beside_capture(Stream stream, DriverAllocation in_driver) {
    DevicePointer probe = 0;
    const Result result = in_driver(&probe, 1);
    if (result == kSuccess) calls().free_async(probe, stream);
    return result == cuda::kOutOfMemory ? kSuccess : result;
}

struct Source {
    KnownContext* context = nullptr;
    CudaPool* pool = nullptr;  // null if the driver must serve
};

Source find_source(std::optional<Handle> chosen, Stream stream) {
    Context handle = nullptr;
    if (stream::get_stream_context(stream, handle) != kSuccess) return {};
    KnownContext* context = nullptr;
    {
        const Lock lock(pools_lock);
        context = find_context(handle);
    }
    if (context == nullptr && (context = add_context(handle)) == nullptr) return {};

    Handle pool = chosen.value_or(nullptr);
    if (!chosen && calls().current_pool(&pool, context->device) != kSuccess) return {};
    const auto find = [&] {
        const Lock lock(pools_lock);
        return find_pool(pool);
    };
    if (CudaPool* known = find()) return {context, known};
    Handle standard = nullptr;
    if (calls().default_pool(&standard, context->device) != kSuccess || pool != standard) return {};
    add_pool(pool, context->device, 0);
    return {context, find()};
}

bool fits_limit(const CudaPool& pool, std::size_t size) {
    if (pool.limit == 0) return true;
    std::uint64_t used = 0;  // by slabs and the driver together
    calls().pool_attribute(pool.handle, cuda::PoolAttribute::kUsed, &used);
    return used + size <= pool.limit;
}

void note_allocated(Block& block, std::size_t size) MLC_REQUIRES(pools_lock) {
    block.requested = size;
    Slab& slab = *slabs.containing(block.base);
    slab.used += size;
    slab.trimmed = false;
    slab.store->pool->used.add(size);
}

Block* take_block(const Source& source, std::size_t size, Stream stream) {
    stream::CallerStream caller{.handle = stream};
    if (stream::get_stream_id(stream, caller.id) != kSuccess) return nullptr;
    const std::size_t padded = align_up(size, pool::kGranule);
    Store* store = nullptr;
    Block* block = nullptr;
    {
        const Lock lock(pools_lock);
        store = find_store(*source.pool, *source.context);
        if (store != nullptr) {
            store->assert_locked();
            block = store->reuse_own(padded, caller.id);
        }
        if (block != nullptr && !would_pin_surplus(*store, *block)) {
            note_allocated(*block, size);
            return block;
        }
    }
    if (block != nullptr) store->free(*block, caller);
    if (store == nullptr) store = add_store(*source.pool, *source.context);
    block = store != nullptr ? find_block(*store, padded, caller) : nullptr;
    const Lock lock(pools_lock);
    if (block != nullptr) note_allocated(*block, size);
    return block;
}

// Returns whether the block is in a survivor. `context` is the freeing stream's, if there is one.
bool note_freed(const Block& block, Context context) {
    const Lock lock(pools_lock);
    Slab& slab = *slabs.containing(block.base);
    Store& store = *slab.store;
    slab.used -= block.requested;
    slab.last_free = ++free_clock;
    store.pool->used.now -= block.requested;
    if (store.context == nullptr) return true;
    slab.freed_abroad |= context != nullptr && context != store.context->handle;
    if (slab.used == 0 && exceeds_threshold(*store.pool)) note_surplus(*store.context);
    return false;
}

bool is_in_slab(Address address) {
    const Lock lock(pools_lock);
    return slabs.containing(address) != nullptr;
}

// The error that the driver would give for a free on this stream, if any.
Result identify_freer(std::optional<Stream> stream, Context& context,
                      stream::CallerStream& caller) {
    const cuda::Driver& driver = *cuda::driver();  // which, unlike calls(), answers after a fork
    if (!stream) return driver.current_context(&context);
    caller.handle = *stream;
    if (const Result result = stream::get_stream_context(*stream, context, driver)) return result;
    if (const Result result = any_capture() ? check_not_captured(*stream) : kSuccess) return result;
    return stream::get_stream_id(*stream, caller.id, driver);
}

}  // namespace

Result allocate(DevicePointer* out, std::size_t size, std::optional<Handle> chosen, Stream stream,
                DriverAllocation in_driver) {
    const auto forward = [&] { return in_driver(out, size); };
    if (out == nullptr || size == 0 || size > pool::kLargestBlock || !stream::bind_calls())
        return forward();
    if (any_capture()) {
        if (check_not_captured(stream) != kSuccess) return forward();
        if (const Result result = check_allowed_beside_capture(stream, in_driver)) return result;
    }
    const Source source = find_source(chosen, stream);
    if (source.pool == nullptr) return retry_if_out_of_memory(forward);
    if (!fits_limit(*source.pool, size)) return cuda::kOutOfMemory;

    // The driver can join pieces that lie in several slabs, and serve another device's stream.
    const bool at_home = source.pool->device == source.context->device;
    Block* const block = at_home ? take_block(source, size, stream) : nullptr;
    if (block == nullptr) {
        MLC_DEBUG_LOG("zero-copy pools: no slab serves %zu bytes; asking the driver", size);
        return retry_if_out_of_memory(forward);
    }
    const Range range = Range::at(block->base, size);
    MLC_DEBUG_LOG("zero-copy pools: block %p+%zu", pointer_to(range.begin), size);
    blocks.insert(*block);
    *out = range.begin;
    track::announce_block(range);
    return kSuccess;
}

std::optional<Result> free_block(Address base, std::optional<Stream> stream) {
    Block* const block = blocks.extract(base);
    // The driver must not see a second free of a slab's first block: it would free the slab.
    if (block == nullptr && !is_in_slab(base)) return std::nullopt;
    Context context = nullptr;
    stream::CallerStream caller;
    if (const Result result = identify_freer(stream, context, caller)) {
        if (block != nullptr) blocks.insert(*block);
        return result;
    }
    if (block == nullptr) return cuda::kInvalidValue;

    MLC_DEBUG_LOG("zero-copy pools: freeing block %p+%zu", pointer_to(base), block->requested);
    track::announce_block_free(Range::at(base, block->requested));
    const bool in_survivor = note_freed(*block, stream ? context : nullptr);
    if (stream) {
        block->pool->free(*block, caller);
    } else {
        block->pool->free_finished(*block);
    }
    if (in_survivor && context != nullptr) {
        add_context(context);  // so that a wait for it finds the survivor
        note_surplus_everywhere();
    }
    return kSuccess;
}

Result retry_if_out_of_memory(FunctionRef<Result()> call) {
    const Result result = call();
    return result == cuda::kOutOfMemory && release_for_lack_of_memory() ? call() : result;
}

}  // namespace mlc::zero_copy::pools
