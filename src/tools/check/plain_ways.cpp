// Memory that belongs to a context: device, managed, pinned and registered.
#include <future>

#include "tools/check/way_families.hpp"

namespace mlc::tools {

Buffer allocate_device(const Driver& cuda, std::size_t length) {
    DevicePointer base = 0;
    cuda.cuMemAlloc_v2(&base, length);
    return {base, length, MLC_KIND_DEVICE, MLC_ORIGIN_PLAIN};
}

Buffer allocate_managed(const Driver& cuda) {
    DevicePointer base = 0;
    cuda.cuMemAllocManaged(&base, kLength, kAttachGlobal);
    return {base, kLength, MLC_KIND_MANAGED, MLC_ORIGIN_PLAIN};
}

Buffer allocate_pinned(const Driver& cuda, unsigned flags) {
    void* base = nullptr;
    cuda.cuMemHostAlloc(&base, kLength, flags);
    return {as_address(base), kLength, MLC_KIND_PINNED, MLC_ORIGIN_PLAIN};
}

Buffer register_host(Lease& lease) {
    void* base = host_memory(lease, kLength);
    lease.cuda.cuMemHostRegister_v2(base, kLength, 0);
    return {as_address(base), kLength, MLC_KIND_PINNED, MLC_ORIGIN_REGISTERED};
}

namespace {

void small(Lease& lease) { hold_until_free(lease, allocate_device(lease.cuda, kSmallLength)); }

void large(Lease& lease) { hold_until_free(lease, allocate_device(lease.cuda, kLargeLength)); }

// A multiple of the driver's spacing, so that neighbours touch.
void between_neighbours(Lease& lease) {
    constexpr std::size_t kTouching = 4096;
    keep_after_release(lease, allocate_device(lease.cuda, kTouching));
    hold_until_free(lease, allocate_device(lease.cuda, kTouching));
    keep_after_release(lease, allocate_device(lease.cuda, kTouching));
}

// Looked up and freed with device 0 current.
void second_device(Lease& lease) {
    int count = 0;
    lease.cuda.cuDeviceGetCount(&count);
    if (count < 2) throw Unsupported("there is only one device");

    Context context = nullptr;
    lease.cuda.cuDevicePrimaryCtxRetain.if_supported(&context, 1);
    lease.finally([&lease] { lease.cuda.cuDevicePrimaryCtxRelease_v2(1); });
    lease.cuda.cuCtxSetCurrent(context);
    Buffer buffer = allocate_device(lease.cuda, kLength);
    buffer.device = 1;
    hold_until_free(lease, buffer);
    lease.gpu.enter();
}

void pitched(Lease& lease) {
    constexpr std::size_t kWidth = 1000;
    constexpr std::size_t kHeight = 4000;
    DevicePointer base = 0;
    std::size_t pitch = 0;
    lease.cuda.cuMemAllocPitch_v2(&base, &pitch, kWidth, kHeight, sizeof(float));
    hold_until_free(lease, {base, pitch * kHeight, MLC_KIND_DEVICE, MLC_ORIGIN_PLAIN});
}

void freed_async(Lease& lease) {
    hold_until_free_async(lease, allocate_device(lease.cuda, kLength));
}

void freed_without_context(Lease& lease) {
    const Buffer buffer = allocate_device(lease.cuda, kLength);
    lease.hold(buffer);
    lease.on_release([&lease, buffer] {
        std::async(std::launch::async, lease.cuda.cuMemFree_v2, buffer.base).get();
    });
}

void managed(Lease& lease) { hold_until_free(lease, allocate_managed(lease.cuda)); }

void hold_until_free_host(Lease& lease, const Buffer& buffer) {
    lease.hold(buffer);
    lease.on_release([&lease, buffer] { lease.cuda.cuMemFreeHost(as_pointer(buffer.base)); });
}

void pinned(Lease& lease) {
    void* base = nullptr;
    lease.cuda.cuMemAllocHost_v2(&base, kLength);
    hold_until_free_host(lease, {as_address(base), kLength, MLC_KIND_PINNED, MLC_ORIGIN_PLAIN});
}

template <unsigned kFlags>
void pinned_with(Lease& lease) {
    hold_until_free_host(lease, allocate_pinned(lease.cuda, kFlags));
}

void registered(Lease& lease) {
    const Buffer buffer = register_host(lease);
    lease.hold(buffer);
    lease.on_release([&lease, buffer] { lease.cuda.cuMemHostUnregister(as_pointer(buffer.base)); });
}

constexpr Way kWays[] = {
    {"small", small},
    {"large", large},
    {"between-neighbours", between_neighbours},
    {"second-device", second_device},
    {"pitched", pitched},
    {"plain-freed-async", freed_async},
    {"freed-without-context", freed_without_context},
    {"managed", managed},
    {"pinned", pinned},
    {"pinned-host-alloc", pinned_with<0>},
    {"pinned-write-combined", pinned_with<kHostWriteCombined>},
    {"registered", registered},
};

}  // namespace

std::span<const Way> plain_ways() { return kWays; }

}  // namespace mlc::tools
