#include "zero_copy/pools/settings.hpp"

#include <cstring>

#include "base/log.hpp"
#include "zero_copy/pools/peer_access.hpp"
#include "zero_copy/pools/release.hpp"
#include "zero_copy/pools/store.hpp"
#include "zero_copy/pools/survivors.hpp"

namespace mlc::zero_copy::pools {
namespace {

using enum PoolAttribute;

constexpr std::size_t kLimitStep = 32 * kMiB;  // the driver rounds a pool's limit up to this

bool slabs_can_serve(const cuda::PoolProperties& properties) {
    return properties.type == cuda::kAllocationPinned && properties.handle_types == 0 &&
           properties.location.type == cuda::kLocationDevice && properties.usage == 0;
}

// False if the pool stays with the driver.
bool change(Handle handle, FunctionRef<void(CudaPool&)> how) {
    const Lock lock(pools_lock);
    CudaPool* pool = find_pool(handle);
    if (pool != nullptr) how(*pool);
    return pool != nullptr;
}

Counter& counter_for(CudaPool& pool, PoolAttribute attribute) {
    return attribute == kUsed || attribute == kUsedPeak ? pool.used : pool.reserved;
}

void mark_trimmed(const CudaPool& pool, std::size_t keep) MLC_REQUIRES(pools_lock) {
    std::size_t left = pool.reserved.now;
    for (Slab& slab : slabs) {
        if (slab.store->pool == &pool && slab.trimmed) left -= slab.length;
    }
    for (Slab& slab : slabs) {
        if (left <= keep || slab.store->pool != &pool || slab.used != 0 || slab.trimmed) continue;
        slab.trimmed = true;
        left -= slab.length;
    }
}

// Keeps the driver's answer unless the address is in a slab.
void name_pool_at(Address address, void* value) {
    const Lock lock(pools_lock);
    if (const Slab* slab = slabs.containing(address)) {
        std::memcpy(value, &slab->store->pool->handle, sizeof(Handle));
    }
}

}  // namespace

Result on_create(Next<Handle*, const cuda::PoolProperties*> next, Handle* out,
                 const cuda::PoolProperties* properties) {
    if (const Result result = next(out, properties)) return result;
    if (!stream::bind_calls()) return kSuccess;
    if (slabs_can_serve(*properties)) {
        add_pool(*out, properties->location.id, align_up(properties->max_size, kLimitStep));
    } else {
        log(MLC_LOG_DIAG,
            "zero-copy pools: pool %p stays with the driver, as it is exportable, managed, on the "
            "host or for decompression",
            *out);
    }
    return kSuccess;
}

// Once the driver has been called, another thread's new pool may have the same handle.
Result on_destroy(Next<Handle> next, Handle handle) {
    CudaPool* ended = nullptr;
    Device device = 0;
    change(handle, [&](CudaPool& pool) {
        ended = &pool;
        device = pool.device;
    });
    Handle standard = nullptr;
    if (ended == nullptr || calls().default_pool(&standard, device) != kSuccess ||
        handle == standard) {
        return next(handle);
    }
    change(handle, [](CudaPool& pool) { pool.handle = nullptr; });
    const Result result = next(handle);
    release_where_idle();
    delete_finished_stores();
    return result;
}

Result on_trim(Next<Handle, std::size_t> next, Handle handle, std::size_t keep) {
    if (const Result result = next(handle, keep)) return result;
    if (change(handle,
               [&](const CudaPool& pool) MLC_REQUIRES(pools_lock) { mark_trimmed(pool, keep); })) {
        release_where_idle();
    }
    return kSuccess;
}

// Blocks come from the driver's pool too, now and then. A peak is then the larger of the two
// peaks, or of the sums that have been seen.
Result on_get_attribute(Next<Handle, PoolAttribute, void*> next, Handle handle,
                        PoolAttribute attribute, void* value) {
    const Result result = next(handle, attribute, value);
    if (result != kSuccess || attribute < kReserved || attribute > kUsedPeak) return result;
    auto& bytes = *static_cast<std::uint64_t*>(value);
    const bool is_peak = attribute == kUsedPeak || attribute == kReservedPeak;
    std::uint64_t in_driver = bytes;
    if (is_peak) next(handle, attribute == kUsedPeak ? kUsed : kReserved, &in_driver);
    change(handle, [&](CudaPool& pool) {
        Counter& counter = counter_for(pool, attribute);
        const std::size_t total = counter.now + in_driver;
        counter.peak = std::max(counter.peak, total);
        bytes = is_peak ? std::max(bytes, counter.peak) : total;
    });
    return kSuccess;
}

Result on_set_attribute(Next<Handle, PoolAttribute, void*> next, Handle handle,
                        PoolAttribute attribute, void* value) {
    if (const Result result = next(handle, attribute, value)) return result;
    if (attribute == kReleaseThreshold) {
        change(handle,
               [&](CudaPool& pool) { pool.threshold = *static_cast<std::uint64_t*>(value); });
        note_surplus_everywhere();
    } else if (attribute == kUsedPeak || attribute == kReservedPeak) {
        change(handle, [&](CudaPool& pool) {
            Counter& counter = counter_for(pool, attribute);
            counter.peak = counter.now;
        });
    }
    return kSuccess;
}

Result on_set_access(Next<Handle, const cuda::Access*, std::size_t> next, Handle handle,
                     const cuda::Access* access, std::size_t count) {
    Result result = next(handle, access, count);
    const CudaPool* pool = nullptr;
    if (result != kSuccess || !change(handle, [&](CudaPool& found) { pool = &found; })) {
        return result;
    }
    update_access_of_survivors(*pool);
    for_each_context([&](const KnownContext& context) {
        {
            const Lock lock(pools_lock);
            if (result != kSuccess || find_store(*pool, context) == nullptr) return;
        }
        result = open_to_peers(handle, context.device, context.handle);
    });
    return result;
}

Result on_pointer_attribute(Next<void*, PointerAttribute, DevicePointer> next, void* value,
                            PointerAttribute attribute, DevicePointer address) {
    const Result result = next(value, attribute, address);
    if (result == kSuccess && attribute == PointerAttribute::kMemoryPool) {
        name_pool_at(address, value);
    }
    return result;
}

Result on_pointer_attributes(Next<unsigned, PointerAttribute*, void**, DevicePointer> next,
                             unsigned count, PointerAttribute* attributes, void** values,
                             DevicePointer address) {
    const Result result = next(count, attributes, values, address);
    for (unsigned index = 0; result == kSuccess && index < count; ++index) {
        if (attributes[index] == PointerAttribute::kMemoryPool)
            name_pool_at(address, values[index]);
    }
    return result;
}

}  // namespace mlc::zero_copy::pools
