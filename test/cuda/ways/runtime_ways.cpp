#include "cuda/ways/runtime_ways.hpp"

#include <cuda_runtime.h>

#include <cstring>

#include "cuda/ways/variables.hpp"

// What --default-stream per-thread turns the plain names into.
extern "C" {
cudaError_t cudaMallocAsync_ptsz(void**, size_t, cudaStream_t);
cudaError_t cudaMallocFromPoolAsync_ptsz(void**, size_t, cudaMemPool_t, cudaStream_t);
cudaError_t cudaFreeAsync_ptsz(void*, cudaStream_t);
}

// Calls by name, as programs do, so that each goes through its import slot.
#define CALL(function, ...) tools::require(#function, function(__VA_ARGS__))

namespace mlc::test {
namespace {

using tools::as_address;
using tools::Buffer;
using tools::kLength;
using tools::Lease;

Buffer describe(void* base, std::size_t length, mlc_kind_t kind, mlc_origin_t origin) {
    return {as_address(base), length, kind, origin};
}

void hold_until_free(Lease& lease, void* base, std::size_t length, mlc_kind_t kind) {
    lease.hold(describe(base, length, kind, MLC_ORIGIN_PLAIN));
    lease.on_release([base] { CALL(cudaFree, base); });
}

void hold_until_free_host(Lease& lease, void* base) {
    lease.hold(describe(base, kLength, MLC_KIND_PINNED, MLC_ORIGIN_PLAIN));
    lease.on_release([base] { CALL(cudaFreeHost, base); });
}

void hold_until_free_async(Lease& lease, void* base, mlc_origin_t origin) {
    lease.hold(describe(base, kLength, MLC_KIND_DEVICE, origin));
    lease.on_release([base] { CALL(cudaFreeAsync, base, nullptr); });
}

void hold_on_per_thread_stream(Lease& lease, void* base) {
    lease.hold(describe(base, kLength, MLC_KIND_DEVICE, MLC_ORIGIN_POOL));
    lease.on_release([base] { CALL(cudaFreeAsync_ptsz, base, nullptr); });
}

void plain(Lease& lease) {
    void* base = nullptr;
    CALL(cudaMalloc, &base, kLength);
    hold_until_free(lease, base, kLength, MLC_KIND_DEVICE);
}

void pitched(Lease& lease) {
    void* base = nullptr;
    std::size_t pitch = 0;
    CALL(cudaMallocPitch, &base, &pitch, 1000, 4000);
    hold_until_free(lease, base, pitch * 4000, MLC_KIND_DEVICE);
}

void volume(Lease& lease) {
    const cudaExtent extent{1000, 50, 7};
    cudaPitchedPtr volume{};
    CALL(cudaMalloc3D, &volume, extent);
    hold_until_free(lease, volume.ptr, volume.pitch * extent.height * extent.depth,
                    MLC_KIND_DEVICE);
}

void managed(Lease& lease) {
    void* base = nullptr;
    CALL(cudaMallocManaged, &base, kLength, tools::kAttachGlobal);
    hold_until_free(lease, base, kLength, MLC_KIND_MANAGED);
}

void pinned(Lease& lease) {
    void* base = nullptr;
    CALL(cudaMallocHost, &base, kLength);
    hold_until_free_host(lease, base);
}

void host_alloc(Lease& lease) {
    void* base = nullptr;
    CALL(cudaHostAlloc, &base, kLength, tools::kHostWriteCombined);
    hold_until_free_host(lease, base);
}

void registered(Lease& lease) {
    void* base = tools::host_memory(lease, kLength);
    CALL(cudaHostRegister, base, kLength, 0);
    lease.hold(describe(base, kLength, MLC_KIND_PINNED, MLC_ORIGIN_REGISTERED));
    lease.on_release([base] { CALL(cudaHostUnregister, base); });
}

void async(Lease& lease) {
    void* base = nullptr;
    CALL(cudaMallocAsync, &base, kLength, nullptr);
    hold_until_free_async(lease, base, MLC_ORIGIN_POOL);
}

void async_per_thread(Lease& lease) {
    void* base = nullptr;
    CALL(cudaMallocAsync_ptsz, &base, kLength, nullptr);
    hold_on_per_thread_stream(lease, base);
}

// The runtime's pools, streams and graphs are the driver's, so the scaffolding may come from there.
cudaMemPool_t create_pool(Lease& lease) {
    const tools::PoolProperties properties;
    tools::Handle pool = nullptr;
    lease.cuda.cuMemPoolCreate.if_supported(&pool, &properties);
    lease.finally([&lease, pool] { lease.cuda.cuMemPoolDestroy(pool); });
    return static_cast<cudaMemPool_t>(pool);
}

void pool(Lease& lease) {
    void* base = nullptr;
    CALL(cudaMallocFromPoolAsync, &base, kLength, create_pool(lease), nullptr);
    hold_until_free_async(lease, base, MLC_ORIGIN_POOL);
}

void pool_per_thread(Lease& lease) {
    void* base = nullptr;
    CALL(cudaMallocFromPoolAsync_ptsz, &base, kLength, create_pool(lease), nullptr);
    hold_on_per_thread_stream(lease, base);
}

void captured(Lease& lease) {
    void* base = nullptr;
    tools::capture_and_launch(lease, [&base](tools::Stream stream) {
        CALL(cudaMallocAsync, &base, kLength, static_cast<cudaStream_t>(stream));
    });
    hold_until_free_async(lease, base, MLC_ORIGIN_GRAPH);
}

// Asks twice, as programs do: it is still one variable.
void symbol(Lease& lease) {
    void* base = nullptr;
    CALL(cudaGetSymbolAddress, &base, device_symbol());
    CALL(cudaGetSymbolAddress, &base, device_symbol());
    lease.keep(describe(base, kVariableLength, MLC_KIND_DEVICE, MLC_ORIGIN_VARIABLE));
}

void kernel_address(Lease& lease) {
    lease.keep(describe(address_from_kernel(), kVariableLength, MLC_KIND_DEVICE,  //
                        MLC_ORIGIN_VARIABLE));
}

void managed_symbol(Lease& lease) {
    lease.keep(describe(managed_variable(), kVariableLength, MLC_KIND_MANAGED,  //
                        MLC_ORIGIN_VARIABLE));
}

void ipc_import(Lease& lease) {
    const tools::Export shared = lease.gpu.exporter.request(tools::Sharing::kLegacyIpc);
    cudaIpcMemHandle_t handle;
    std::memcpy(&handle, &shared.handle, sizeof handle);
    void* base = nullptr;
    CALL(cudaIpcOpenMemHandle, &base, handle, tools::kIpcLazyPeerAccess);
    lease.hold(describe(base, shared.length, MLC_KIND_DEVICE, MLC_ORIGIN_IPC_IMPORT));
    lease.on_release([base] { CALL(cudaIpcCloseMemHandle, base); });
}

void device_reset(Lease& lease) {
    void* base = nullptr;
    CALL(cudaMalloc, &base, tools::kLargeLength);
    lease.hold(describe(base, tools::kLargeLength, MLC_KIND_DEVICE, MLC_ORIGIN_PLAIN));
    CALL(cudaMallocHost, &base, kLength);
    lease.hold(describe(base, kLength, MLC_KIND_PINNED, MLC_ORIGIN_PLAIN));
    lease.on_release([] { tools::require("cudaDeviceReset", cudaDeviceReset()); });
}

constexpr tools::Way kWays[] = {
    {"runtime-plain", plain},
    {"runtime-pitched", pitched},
    {"runtime-3d", volume},
    {"runtime-managed", managed},
    {"runtime-pinned", pinned},
    {"runtime-host-alloc", host_alloc},
    {"runtime-registered", registered},
    {"runtime-async", async},
    {"runtime-async-per-thread", async_per_thread},
    {"runtime-pool", pool},
    {"runtime-pool-per-thread", pool_per_thread},
    {"runtime-graph-captured", captured},
    {"runtime-symbol", symbol},
    {"runtime-kernel-address", kernel_address},
    {"runtime-managed-variable", managed_symbol},
    {"runtime-ipc-import", ipc_import},
    {"runtime-device-reset", device_reset, tools::Reach::kPrimaryContext},
};

}  // namespace

std::span<const tools::Way> runtime_ways() { return kWays; }

}  // namespace mlc::test
