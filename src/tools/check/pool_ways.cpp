// Stream-ordered memory, from the default pool and from pools of our own.
#include "tools/check/way_families.hpp"

namespace mlc::tools {

Buffer allocate_async(const Driver& cuda) {
    DevicePointer base = 0;
    cuda.cuMemAllocAsync(&base, kLength, nullptr);
    return {base, kLength, MLC_KIND_DEVICE, MLC_ORIGIN_POOL};
}

namespace {

Handle create_pool(Lease& lease, const PoolProperties& properties) {
    Handle pool = nullptr;
    lease.cuda.cuMemPoolCreate.if_supported(&pool, &properties);
    lease.finally([&lease, pool] { lease.cuda.cuMemPoolDestroy(pool); });
    return pool;
}

Buffer allocate_from(const Driver& cuda, Handle pool, mlc_kind_t kind) {
    DevicePointer base = 0;
    cuda.cuMemAllocFromPoolAsync(&base, kLength, pool, nullptr);
    return {base, kLength, kind, MLC_ORIGIN_POOL};
}

void use_pool(Lease& lease, const PoolProperties& properties, mlc_kind_t kind) {
    hold_until_free_async(lease, allocate_from(lease.cuda, create_pool(lease, properties), kind));
}

void hold_on_per_thread_stream(Lease& lease, DevicePointer base) {
    lease.hold({base, kLength, MLC_KIND_DEVICE, MLC_ORIGIN_POOL});
    lease.on_release([&lease, base] { lease.cuda.cuMemFreeAsync_ptsz(base, nullptr); });
}

void async(Lease& lease) { hold_until_free_async(lease, allocate_async(lease.cuda)); }

void async_freed_plainly(Lease& lease) { hold_until_free(lease, allocate_async(lease.cuda)); }

void async_per_thread(Lease& lease) {
    DevicePointer base = 0;
    lease.cuda.cuMemAllocAsync_ptsz(&base, kLength, nullptr);
    hold_on_per_thread_stream(lease, base);
}

void pool(Lease& lease) { use_pool(lease, {}, MLC_KIND_DEVICE); }

void pool_per_thread(Lease& lease) {
    DevicePointer base = 0;
    lease.cuda.cuMemAllocFromPoolAsync_ptsz(&base, kLength, create_pool(lease, {}), nullptr);
    hold_on_per_thread_stream(lease, base);
}

void pool_shareable(Lease& lease) {
    use_pool(lease, {.handle_types = cuda::kHandleTypeFd}, MLC_KIND_DEVICE);
}

void pool_host(Lease& lease) {
    use_pool(lease, {.location = {kLocationHostNuma, 0}}, MLC_KIND_PINNED);
}

void pool_managed(Lease& lease) { use_pool(lease, {.type = kAllocationManaged}, MLC_KIND_MANAGED); }

// A destroyed pool stays until the last of its allocations is freed.
void pool_destroyed_first(Lease& lease) {
    const PoolProperties properties;
    Handle pool = nullptr;
    lease.cuda.cuMemPoolCreate.if_supported(&pool, &properties);
    hold_until_free_async(lease, allocate_from(lease.cuda, pool, MLC_KIND_DEVICE));
    lease.cuda.cuMemPoolDestroy(pool);
}

constexpr Way kWays[] = {
    {"async", async},
    {"async-per-thread", async_per_thread},
    {"async-freed-plainly", async_freed_plainly},
    {"pool", pool},
    {"pool-per-thread", pool_per_thread},
    {"pool-shareable", pool_shareable},
    {"pool-host", pool_host},
    {"pool-managed", pool_managed},
    // This corrupts driver 580's heap, with or without memlocus, and some later call may crash.
    {"pool-destroyed-first", pool_destroyed_first, Reach::kBuffers, true},
};

}  // namespace

std::span<const Way> pool_ways() { return kWays; }

}  // namespace mlc::tools
