#include "zero_copy/pools/part.hpp"

#include "zero_copy/pools/allocation.hpp"
#include "zero_copy/pools/context_end.hpp"
#include "zero_copy/pools/peer_access.hpp"
#include "zero_copy/pools/release.hpp"
#include "zero_copy/pools/settings.hpp"

namespace mlc::zero_copy::pools {
namespace {

using cuda::kLegacyStream, cuda::kPerThreadStream, cuda::kOverride;
using std::size_t;

// What a null stream means depends on the entry.
Stream stream_or(std::uintptr_t standard, Stream stream) {
    return stream != nullptr ? stream : pointer_to(standard);
}

template <std::uintptr_t kStandard>
Result on_allocate(Next<DevicePointer*, size_t, Stream> next, DevicePointer* out, size_t size,
                   Stream stream) {
    return allocate(out, size, std::nullopt, stream_or(kStandard, stream),
                    [&](DevicePointer* place, size_t bytes) { return next(place, bytes, stream); });
}

template <std::uintptr_t kStandard>
Result on_allocate_from(Next<DevicePointer*, size_t, Handle, Stream> next, DevicePointer* out,
                        size_t size, Handle pool, Stream stream) {
    return allocate(
        out, size, pool, stream_or(kStandard, stream),
        [&](DevicePointer* place, size_t bytes) { return next(place, bytes, pool, stream); });
}

template <std::uintptr_t kStandard>
Result on_free_async(Next<DevicePointer, Stream> next, DevicePointer base, Stream stream) {
    const std::optional<Result> result = free_block(base, stream_or(kStandard, stream));
    return result ? *result : next(base, stream);
}

Result on_free(Next<DevicePointer> next, DevicePointer base) {
    const NoRelease no_release;
    const std::optional<Result> result = free_block(base, std::nullopt);
    return result ? *result : next(base);
}

Result on_export(Next<cuda::IpcHandle*, DevicePointer> next, cuda::IpcHandle* out,
                 DevicePointer address) {
    const Result result = next(out, address);
    const Lock lock(pools_lock);
    if (Slab* slab = slabs.containing(address)) slab->exported = true;
    return result;
}

template <class... Parameters>
Result on_need_for_memory(Next<Parameters...> next, Parameters... arguments) {
    return retry_if_out_of_memory([&] { return next(arguments...); });
}

Result on_wait_for_current_context(Next<> next) {
    return release_after_context_wait(nullptr, next);
}

Result on_wait_for_context(Next<Context> next, Context context) {
    return release_after_context_wait(context, [&] { return next(context); });
}

Result on_wait(Next<Handle> next, Handle stream_or_event) {
    return release_after_stream_wait([&] { return next(stream_or_event); });
}

Result on_retain_primary(Next<Context*, Device> next, Context* out, Device device) {
    const Result result = retry_if_out_of_memory([&] { return next(out, device); });
    if (result == kSuccess) on_primary_context_begun(device, *out);
    return result;
}

constexpr std::array kOverrides{
    kOverride<"cuMemAllocAsync", on_allocate<kLegacyStream>>,
    kOverride<"cuMemAllocAsync_ptsz", on_allocate<kPerThreadStream>>,
    kOverride<"cuMemAllocFromPoolAsync", on_allocate_from<kLegacyStream>>,
    kOverride<"cuMemAllocFromPoolAsync_ptsz", on_allocate_from<kPerThreadStream>>,
    kOverride<"cuMemFreeAsync", on_free_async<kLegacyStream>>,
    kOverride<"cuMemFreeAsync_ptsz", on_free_async<kPerThreadStream>>,
    kOverride<"cuMemFree_v2", on_free>,
    kOverride<"cuIpcGetMemHandle", on_export>,

    kOverride<"cuMemPoolCreate", on_create>,
    kOverride<"cuMemPoolDestroy", on_destroy>,
    kOverride<"cuMemPoolTrimTo", on_trim>,
    kOverride<"cuMemPoolGetAttribute", on_get_attribute>,
    kOverride<"cuMemPoolSetAttribute", on_set_attribute>,
    kOverride<"cuMemPoolSetAccess", on_set_access>,
    kOverride<"cuPointerGetAttribute", on_pointer_attribute>,
    kOverride<"cuPointerGetAttributes", on_pointer_attributes>,
    kOverride<"cuCtxEnablePeerAccess", on_enable_peer_access>,
    kOverride<"cuCtxDisablePeerAccess", on_disable_peer_access>,

    // Where CUDA's pools honour their thresholds
    kOverride<"cuCtxSynchronize", on_wait_for_current_context>,
    kOverride<"cuCtxSynchronize_v2", on_wait_for_context>,
    kOverride<"cuStreamSynchronize", on_wait>,
    kOverride<"cuStreamSynchronize_ptsz", on_wait>,
    kOverride<"cuEventSynchronize", on_wait>,

    // Where they give way to others
    kOverride<"cuMemAlloc_v2", on_need_for_memory<DevicePointer*, size_t>>,
    kOverride<"cuMemAllocPitch_v2",
              on_need_for_memory<DevicePointer*, size_t*, size_t, size_t, unsigned>>,
    kOverride<"cuMemCreate", on_need_for_memory<cuda::AllocationHandle*, size_t,
                                                const cuda::ChunkProperties*, cuda::WideFlags>>,
    kOverride<"cuArrayCreate_v2", on_need_for_memory<Handle*, const void*>>,
    kOverride<"cuArray3DCreate_v2", on_need_for_memory<Handle*, const void*>>,
    kOverride<"cuMipmappedArrayCreate", on_need_for_memory<Handle*, const void*, unsigned>>,
    kOverride<"cuGraphLaunch", on_need_for_memory<Handle, Stream>>,
    kOverride<"cuGraphLaunch_ptsz", on_need_for_memory<Handle, Stream>>,
    kOverride<"cuGraphUpload", on_need_for_memory<Handle, Stream>>,
    kOverride<"cuGraphUpload_ptsz", on_need_for_memory<Handle, Stream>>,

    kOverride<"cuDevicePrimaryCtxRetain", on_retain_primary>,
    kOverride<"cuDevicePrimaryCtxRelease", on_release_primary>,
    kOverride<"cuDevicePrimaryCtxRelease_v2", on_release_primary>,
    kOverride<"cuDevicePrimaryCtxReset", on_reset>,
    kOverride<"cuDevicePrimaryCtxReset_v2", on_reset>,
    kOverride<"cuCtxDestroy", on_destroy_context>,
    kOverride<"cuCtxDestroy_v2", on_destroy_context>,
    kOverride<"cuCtxDetach", on_destroy_context>,
};

std::optional<Text> start(const cuda::Driver& driver) {
    if (driver.allocate_async.address() == nullptr) {
        return Text::format("this driver has no stream-ordered allocation");
    }
    if (driver.stream_id.address() == nullptr) return Text::format("it needs CUDA 12.0's driver");
    hold_locks_across_fork();
    return cuda::install_overrides(driver, kOverrides);
}

}  // namespace

constinit const Part kPart{
    "zero-copy pools", "stream-ordered allocations come from slabs that legacy IPC accepts", start};

}  // namespace mlc::zero_copy::pools
