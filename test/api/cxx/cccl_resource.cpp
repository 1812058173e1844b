// memlocus::Resource against the toolkit's own concepts, and through its type-erased reference.
#define LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#include <cuda.h>

#include <cstdio>
#include <cuda/memory_resource>
#include <cuda/version>
#include <memlocus.hpp>

namespace {

using cuda::mr::device_accessible;
using cuda::mr::host_accessible;
using Device = memlocus::Resource<device_accessible>;
using Both = memlocus::Resource<device_accessible, host_accessible>;

constexpr std::size_t kSize = 1000;
constexpr std::size_t kAlignment = 256;

static_assert(!cuda::has_property<Device, host_accessible>);

#if CCCL_VERSION >= 3001000
static_assert(cuda::mr::resource_with<Both, device_accessible, host_accessible>);
using Reference = cuda::mr::resource_ref<device_accessible>;

void* allocate(Reference resource, cuda::stream_ref stream) {
    resource.deallocate_sync(resource.allocate_sync(kSize, kAlignment), kSize, kAlignment);
    return resource.allocate(stream, kSize, kAlignment);
}
void deallocate(Reference resource, void* block, cuda::stream_ref stream) {
    resource.deallocate(stream, block, kSize, kAlignment);
}
#else
static_assert(cuda::mr::async_resource_with<Both, device_accessible, host_accessible>);
using Reference = cuda::mr::async_resource_ref<device_accessible>;

void* allocate(Reference resource, cuda::stream_ref stream) {
    resource.deallocate(resource.allocate(kSize, kAlignment), kSize, kAlignment);
    return resource.allocate_async(kSize, kAlignment, stream);
}
void deallocate(Reference resource, void* block, cuda::stream_ref stream) {
    resource.deallocate_async(block, kSize, kAlignment, stream);
}
#endif

}  // namespace

int main() {
    CUcontext context = nullptr;
    CUstream stream = nullptr;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING)) {
        return 1;
    }
    try {
        const Both refused{memlocus::Pool()};
        return 2;
    } catch (const memlocus::Error& error) {
        if (error.status() != MLC_ERR_WRONG_KIND) return 3;
    }
    Device resource{memlocus::Pool()};
    void* block = allocate(resource, stream);
    std::printf("%s, %zu held", mlc_kind_string(mlc_kind(block)), resource.pool().info().blocks);
    deallocate(resource, block, stream);
    std::printf(", then %zu\n", resource.pool().info().blocks);
}
