#include "pool/operations.hpp"

#include "base/log.hpp"
#include "pool/driver_backing.hpp"
#include "pool/pool_table.hpp"
#include "pool/slab_backing.hpp"

namespace mlc::pool {
namespace {

mlc_status_t open(TrackedContext& owner, const mlc_pool_attr_t& attr, bool is_default,
                  std::uint64_t& handle) {
    const ScopedContext scope(owner);
    if (!scope) return MLC_ERR_CONTEXT_GONE;
    Pool* created = new_pool(owner);
    if (created == nullptr) return MLC_ERR_NO_MEMORY;
    created->attr = attr;
    created->is_default = is_default;
    int algorithms = 0;
    if (cuda::driver()->version() >= cuda::kDecompressSince) {
        calls().device_attribute(&algorithms, cuda::DeviceAttribute::kDecompressAlgorithms,
                                 owner.device);
    }
    created->decompress_engine = algorithms != 0;
    const mlc_status_t status = created->is_slab() ? MLC_OK : driver_backing::open(*created);
    if (status == MLC_OK) {
        handle = open_handle(*created);
    } else {
        created->driver_pool = nullptr;
        delete_pool(created);
    }
    return status;
}

// Nobody else would: their users may not destroy them.
void close_default_pools_of_ended_contexts() {
    bool closed = false;
    stream::for_each_context([&](TrackedContext& context) {
        if (context.is_alive() || !context.gone.load()) return;
        for (std::atomic<std::uint64_t>& handle : context.default_pools) {
            closed |= close_handle(handle.exchange(0), true) == MLC_OK;
        }
    });
    if (closed) trim_closed_pools();
}

mlc_status_t default_pool_of(TrackedContext& owner, mlc_kind_t kind, std::uint64_t& handle) {
    handle = owner.default_pools[kind].load();
    if (handle != 0) return MLC_OK;
    close_default_pools_of_ended_contexts();
    mlc_pool_attr_t attr{};
    attr.kind = kind;
    std::uint64_t ours = 0;
    if (const mlc_status_t status = open(owner, attr, true, ours)) return status;
    if (!owner.default_pools[kind].compare_exchange_strong(handle, ours)) {
        return close_handle(ours, true);
    }
    handle = ours;
    return MLC_OK;
}

// Runs `action` on the device's context, or on the current one.
mlc_status_t with_context(int device, FunctionRef<mlc_status_t(TrackedContext&)> action) {
    TrackedContext* owner = nullptr;
    mlc_status_t status = device != MLC_CURRENT_DEVICE ? stream::track_device_context(device, owner)
                                                       : stream::track_context(nullptr, owner);
    if (status != MLC_OK) return status;
    status = action(*owner);
    stream::release_context(*owner);
    return status;
}

// A default pool's handle answers as if its empty pool were still there.
mlc_status_t unless_ended_default(mlc_status_t status, std::uint64_t handle, mlc_status_t instead) {
    return status == MLC_ERR_STALE_HANDLE && ended_default_pool(handle) ? instead : status;
}

[[gnu::noinline]] mlc_status_t allocate_slow(std::uint64_t handle, std::size_t size, bool alone,
                                             Stream stream, Block*& block) {
    const mlc_status_t outcome = with_pool(handle, [&](Pool& pool) {
        if (size > kLargestBlock) return MLC_ERR_NO_MEMORY;
        if (size == 0) return MLC_OK;
        if (pool.may_wait() && stream::has_context_events()) trim_closed_pools(Patience::kNone);
        const Request request = pool.request_for(size, alone);
        const auto attempt = [&] {
            return pool.is_slab() ? slab_backing::allocate(pool, request, stream, block)
                                  : driver_backing::allocate(pool, request.size, stream, block);
        };
        const mlc_status_t status = attempt();
        if (status != MLC_ERR_NO_MEMORY || !pool.may_wait() || !trim_closed_pools()) return status;
        MLC_TRACE_LOG("pool: closed pools were trimmed; trying again for %zu bytes", size);
        return attempt();
    });
    return unless_ended_default(outcome, handle, size != 0 ? MLC_ERR_CONTEXT_GONE : MLC_OK);
}

[[gnu::noinline]] mlc_status_t free_slow(Pool& pool, Block& block, Stream stream, bool& drained) {
    if (pool.is_slab()) {
        drained = slab_backing::free(pool, block, stream);
        return MLC_OK;
    }
    const mlc_status_t status = driver_backing::free(pool, block, stream, drained);
    if (status != MLC_OK) held_blocks.insert(block);
    return status;
}

[[gnu::cold]] mlc_status_t classify_bad_free(Address base) {
    Address block_base = 0;
    for_each_pool([&](Pool& pool) MLC_UNANALYSED {
        if (const Block* block = pool.heap.block_around(base)) block_base = block->base;
    });
    const bool freed = block_base != 0
                           ? base % MLC_POOL_ALIGNMENT == 0 && !held_blocks.contains(block_base)
                           : driver_backing::was_freed_recently(base);
    return freed ? MLC_ERR_DOUBLE_FREE : MLC_ERR_FOREIGN_POINTER;
}

// A stream's id ends with its context, and in a slab pool only the streams of the pool's context
// have lists of their own. So finding one proves that the context is alive. A default stream
// belongs to the pool only if the pool's context is current.
[[gnu::always_inline]] inline Block* reuse_own(std::uint64_t handle, std::size_t size, bool alone,
                                               Stream stream) {
    PoolSlot* slot = slot_of(handle);
    // Another context's default stream has another id, and so no free list here.
    CallerStream caller;
    if (slot == nullptr || size - 1 >= kLargestBlock ||
        stream::identify(stream, caller) != kSuccess || caller.id == 0) [[unlikely]] {
        return nullptr;
    }
    const Lock lock(slot->mutex);
    if (slot->handle != handle) return nullptr;
    Pool& pool = *slot->pool;
    // The slot's lock is the pool's.
    return
        [&]() MLC_UNANALYSED { return pool.reuse_own(pool.request_for(size, alone), caller.id); }();
}

}  // namespace

mlc_status_t create(const mlc_pool_attr_t& attr, std::uint64_t& handle) {
    return with_context((attr.flags & MLC_POOL_HAS_DEVICE) != 0 ? attr.device : MLC_CURRENT_DEVICE,
                        [&](TrackedContext& owner) { return open(owner, attr, false, handle); });
}

mlc_status_t default_pool(mlc_kind_t kind, int device, std::uint64_t& handle) {
    return with_context(
        device, [&](TrackedContext& owner) { return default_pool_of(owner, kind, handle); });
}

mlc_status_t destroy(std::uint64_t handle) {
    const mlc_status_t status = close_handle(handle, false);
    if (status == MLC_OK) trim_closed_pools();
    return unless_ended_default(status, handle, MLC_ERR_INVALID_ARGUMENT);
}

mlc_status_t allocate(std::uint64_t handle, std::size_t size, bool alone, Stream stream,
                      Address& base) {
    Block* block = reuse_own(handle, size, alone, stream);
    if (block == nullptr) [[unlikely]] {
        base = 0;
        const mlc_status_t status = allocate_slow(handle, size, alone, stream, block);
        if (block == nullptr) return status;
    }
    base = block->base;
    held_blocks.insert(*block);
    return MLC_OK;
}

// Finds the block before it uses the stream, whose handle may dangle if the context has ended.
mlc_status_t free(Address base, Stream stream) {
    Block* block = held_blocks.extract(base);
    if (block == nullptr) return classify_bad_free(base);
    Pool& pool = static_cast<Pool&>(*block->pool);
    CallerStream caller;
    bool drained = false;
    // As in reuse_own; and a default stream that has a free list shows that the context is alive.
    if (!pool.is_slab() || (!stream::is_default(stream) && !pool.owner->is_current()) ||
        stream::identify(stream, caller) != kSuccess || !pool.try_free(*block, caller, drained))
        [[unlikely]] {
        if (const mlc_status_t status = free_slow(pool, *block, stream, drained)) return status;
    }
    if (drained) trim_closed_pools();
    return MLC_OK;
}

mlc_status_t trim(std::uint64_t handle, std::size_t keep) {
    const mlc_status_t status = with_pool(handle, [&](Pool& pool) {
        trim_closed_pools();
        const Result result = (pool.is_slab() ? slab_backing::trim : driver_backing::trim)(
            pool, keep, Patience::kBrief);
        // As in CUDA's pool, memory that cannot go yet just stays.
        return result == cuda::kNotReady ? MLC_OK : status_of(result);
    });
    return unless_ended_default(status, handle, MLC_OK);
}

void shed(std::uint64_t handle, std::size_t spare) {
    with_pool(handle, [&](Pool& pool) {
        std::size_t keep = 0;
        {
            const Lock lock(pool.mutex);
            if (pool.heap.idle_bytes() <= spare) return MLC_OK;
            keep = pool.usage.reserved - pool.heap.idle_bytes() + spare;
        }
        return status_of(slab_backing::trim(pool, keep, Patience::kNone));
    });
}

mlc_status_t describe(std::uint64_t handle, mlc_pool_info_t& info) {
    const mlc_status_t status = with_pool(handle, [&](Pool& pool) {
        info.kind = pool.attr.kind;
        info.backing = pool.attr.backing;
        info.device = pool.owner->device;
        info.flags = pool.attr.flags;
        info.context = pool.owner->handle;
        info.limit = pool.attr.limit;
        info.driver_pool = pool.driver_pool;
        info.decompress_flag = pool.decompress_flag;
        info.decompress_engine = pool.decompress_engine;
        {
            const Lock lock(pool.mutex);
            info.used = pool.usage.used;
            info.used_peak = pool.usage.used_peak;
            info.reserved = pool.usage.reserved;
            info.reserved_peak = pool.usage.reserved_peak;
            info.blocks = pool.usage.blocks;
            info.allocations = pool.usage.allocations;
            info.waits = pool.usage.waits;
            pool.heap.count(info.slabs, info.free_ranges);
        }
        if (!pool.is_slab()) driver_backing::read_reserved(pool, info);
        return MLC_OK;
    });
    const auto ended = status == MLC_ERR_STALE_HANDLE ? ended_default_pool(handle) : std::nullopt;
    if (!ended) return status;
    info.kind = ended->kind;
    info.device = ended->device;
    return MLC_OK;
}

}  // namespace mlc::pool
