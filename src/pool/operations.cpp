#include "pool/operations.hpp"

#include <utility>

#include "base/assert.hpp"
#include "base/function_ref.hpp"
#include "base/log.hpp"
#include "pool/driver_backing.hpp"
#include "pool/slab_backing.hpp"
#include "stream/handle_table.hpp"

namespace mlc::pool {
namespace {

constinit stream::HandleTable<Pool, HandleType::kPool> handles;
constinit Pool* all_pools MLC_GUARDED_BY(pool_lock) = nullptr;

bool is_slab(const Pool& pool) { return pool.driver_pool == nullptr; }

void delete_pool(Pool* pool) {
    MLC_ASSERT(pool->active_calls == 0 && pool->block_count == 0 && pool->pending == 0);
    if (!is_slab(*pool)) driver_backing::close(*pool);
    for (StreamFreeList* free_list = pool->heap.free_lists(); free_list != nullptr;) {
        std::free(std::exchange(free_list, free_list->next));
    }
    std::free(pool);
}

// Deletes the pool if it is closed and empty, and this was its last active call.
void end_call(Pool* pool) {
    {
        const Lock lock(pool_lock);
        MLC_ASSERT(pool->active_calls != 0);
        if (--pool->active_calls != 0 || !pool->closed) return;
        if (pool->block_count != 0 || pool->reserved != 0) return;
        Pool** link = &all_pools;
        while (*link != pool) link = &(*link)->next;
        *link = pool->next;
    }
    delete_pool(pool);
}

mlc_status_t with_pool(std::uint64_t handle, FunctionRef<mlc_status_t(Pool&)> action) {
    Pool* pool = nullptr;
    {
        const Lock lock(pool_lock);
        pool = handles.find(handle, pool_lock);
        if (pool == nullptr) return MLC_ERR_STALE_HANDLE;
        ++pool->active_calls;
    }
    const mlc_status_t status = action(*pool);
    end_call(pool);
    return status;
}

Pool* begin_call_on_next_closed(const Pool* after) {
    const Lock lock(pool_lock);
    Pool* pool = after != nullptr ? after->next : all_pools;
    while (pool != nullptr && !pool->closed) pool = pool->next;
    if (pool != nullptr) ++pool->active_calls;
    return pool;
}

// Frees the slabs that closed pools no longer use. It checks every closed pool: a graph releases
// its blocks on a thread that may not call CUDA, and a capture may have prevented an earlier trim.
void trim_closed_pools() {
    for (Pool* pool = begin_call_on_next_closed(nullptr); pool != nullptr;) {
        if (is_slab(*pool)) slab_backing::trim(*pool, 0);
        end_call(std::exchange(pool, begin_call_on_next_closed(pool)));
    }
}

mlc_status_t open(TrackedContext& owner, const mlc_pool_attr_t& attr, bool is_default,
                  std::uint64_t& handle) {
    const ScopedContext scope(owner);
    if (!scope) return MLC_ERR_CONTEXT_GONE;
    MallocPtr<Pool> created(malloc_object<Pool>());
    if (!created) return MLC_ERR_NO_MEMORY;
    created->owner = &owner;
    created->attr = attr;
    created->is_default = is_default;
    int algorithms = 0;
    if (cuda::driver()->version() >= cuda::kDecompressSince) {
        calls().device_attribute(&algorithms, cuda::DeviceAttribute::kDecompressAlgorithms,
                                 owner.device);
    }
    created->decompress_engine = algorithms != 0;
    if (attr.backing == MLC_BACKING_DRIVER) {
        if (const mlc_status_t status = driver_backing::open(*created)) return status;
    }

    Pool* pool = created.release();
    handle = handles.add(*pool, pool_lock);
    if (handle == 0) {
        delete_pool(pool);
        return MLC_ERR_NO_MEMORY;
    }
    const Lock lock(pool_lock);
    pool->next = std::exchange(all_pools, pool);
    return MLC_OK;
}

mlc_status_t close(std::uint64_t handle, bool even_if_default) {
    {
        const Lock lock(pool_lock);
        Pool* pool = handles.find(handle, pool_lock);
        if (pool == nullptr) return MLC_ERR_STALE_HANDLE;
        if (pool->is_default && !even_if_default) return MLC_ERR_INVALID_ARGUMENT;
        handles.remove(handle, pool_lock);
        pool->closed = true;
    }
    trim_closed_pools();
    return MLC_OK;
}

[[gnu::noinline]] mlc_status_t allocate_slow(std::uint64_t handle, std::size_t size, Stream stream,
                                             Address& base) {
    return with_pool(handle, [&](Pool& pool) {
        if (size > kLargestBlock) return MLC_ERR_NO_MEMORY;
        base = 0;
        if (size == 0) return MLC_OK;
        const auto attempt = [&] {
            return (is_slab(pool) ? slab_backing::allocate : driver_backing::allocate)(
                pool, align_up(size, kGranule), stream, base);
        };
        const mlc_status_t status = attempt();
        if (status != MLC_ERR_NO_MEMORY || (pool.attr.flags & MLC_POOL_NO_CONTEXT_WAIT) != 0) {
            return status;
        }
        MLC_TRACE_LOG("pool: no memory for %zu bytes; trimming closed pools to try again", size);
        trim_closed_pools();
        return attempt();
    });
}

[[gnu::noinline]] mlc_status_t free_slow(Block& block, Stream stream) {
    bool drained = false;
    if (block.slab != nullptr) {
        drained = slab_backing::free(block, stream);
    } else if (const mlc_status_t status = driver_backing::free(block, stream, drained)) {
        return status;
    }
    if (drained) trim_closed_pools();
    return MLC_OK;
}

[[gnu::cold]] mlc_status_t classify_bad_free(Address base) MLC_REQUIRES(pool_lock) {
    for (const Pool* pool = all_pools; pool != nullptr; pool = pool->next) {
        if (const Block* block = pool->heap.block_around(base)) {
            return block->held_by_user || base % MLC_POOL_ALIGNMENT != 0 ? MLC_ERR_FOREIGN_POINTER
                                                                         : MLC_ERR_DOUBLE_FREE;
        }
    }
    return driver_backing::was_freed_recently(base) ? MLC_ERR_DOUBLE_FREE : MLC_ERR_FOREIGN_POINTER;
}

// False if the stream is capturing or invalid, which the fast paths do not handle.
[[gnu::always_inline]] inline bool get_stream_id(Stream stream, UniqueId& id) {
    return !stream::is_capturing(stream) && calls().stream_id(stream, &id) == kSuccess;
}

}  // namespace

mlc_status_t create(const mlc_pool_attr_t& attr, std::uint64_t& handle) {
    TrackedContext* owner = nullptr;
    const mlc_status_t status = (attr.flags & MLC_POOL_HAS_DEVICE) != 0
                                    ? stream::track_device_context(attr.device, owner)
                                    : stream::track_context(nullptr, owner);
    return status != MLC_OK ? status : open(*owner, attr, false, handle);
}

mlc_status_t default_pool(mlc_kind_t kind, int device, std::uint64_t& handle) {
    TrackedContext* owner = nullptr;
    mlc_status_t status = device != MLC_CURRENT_DEVICE ? stream::track_device_context(device, owner)
                                                       : stream::track_context(nullptr, owner);
    if (status != MLC_OK) return status;
    handle = owner->default_pools[kind].load();
    if (handle != 0) return MLC_OK;

    mlc_pool_attr_t attr{};
    attr.kind = kind;
    std::uint64_t ours = 0;
    status = open(*owner, attr, true, ours);
    if (status != MLC_OK) return status;
    if (!owner->default_pools[kind].compare_exchange_strong(handle, ours)) return close(ours, true);
    handle = ours;
    return MLC_OK;
}

mlc_status_t destroy(std::uint64_t handle) { return close(handle, false); }

// Only streams of the pool's context have free lists, and their ids end with that context. So
// finding the list proves that the context is alive. A default stream belongs to the pool only if
// the pool's context is current.
mlc_status_t allocate(std::uint64_t handle, std::size_t size, Stream stream, Address& base) {
    UniqueId context = 0;
    UniqueId id = 0;
    if (size - 1 < kLargestBlock &&
        (!stream::is_default(stream) || calls().context_id(nullptr, &context) == kSuccess) &&
        get_stream_id(stream, id)) [[likely]] {
        const std::size_t rounded = align_up(size, kGranule);
        const Lock lock(pool_lock);
        Pool* pool = handles.find(handle, pool_lock);
        const bool ours =
            pool != nullptr && (!stream::is_default(stream) || context == pool->owner->id);
        StreamFreeList* free_list = ours ? pool->heap.free_list_of(id) : nullptr;
        Block* block = free_list != nullptr ? pool->heap.take_own(*free_list, rounded) : nullptr;
        if (block != nullptr) [[likely]] {
            base = pool->note_allocated(*block);
            return MLC_OK;
        }
    }
    return allocate_slow(handle, size, stream, base);
}

// Finds the block before it uses the stream, whose handle may dangle if the context has ended.
mlc_status_t free(Address base, Stream stream) {
    Block* block = nullptr;
    {
        const Lock lock(pool_lock);
        block = block_table.extract(base);
        if (block == nullptr) return classify_bad_free(base);
    }
    Pool& pool = *block->pool;
    UniqueId id = 0;
    if (is_slab(pool) && pool.owner->is_current() && get_stream_id(stream, id)) [[likely]] {
        const Lock lock(pool_lock);
        StreamFreeList* free_list = pool.closed ? nullptr : pool.heap.free_list_of(id);
        if (free_list != nullptr && block->references == 1) [[likely]] {
            pool.note_freed(*block);
            pool.heap.put_back_lazily(*block, *free_list);
            return MLC_OK;
        }
    }
    return free_slow(*block, stream);
}

mlc_status_t trim(std::uint64_t handle, std::size_t keep) {
    return with_pool(handle, [&](Pool& pool) {
        trim_closed_pools();
        return (is_slab(pool) ? slab_backing::trim : driver_backing::trim)(pool, keep);
    });
}

mlc_status_t describe(std::uint64_t handle, mlc_pool_info_t& info) {
    return with_pool(handle, [&](Pool& pool) {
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
            const Lock lock(pool_lock);
            info.used = pool.used;
            info.used_peak = pool.used_peak;
            info.reserved = pool.reserved;
            info.reserved_peak = pool.reserved_peak;
            info.blocks = pool.block_count;
            info.allocations = pool.allocations;
            info.waits = pool.waits;
            pool.heap.count(info.slabs, info.free_ranges);
        }
        if (!is_slab(pool)) driver_backing::read_reserved(pool, info);
        return MLC_OK;
    });
}

}  // namespace mlc::pool
