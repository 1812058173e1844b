// What `memlocus check` needs of the driver's ABI beyond what the library itself does. A test holds
// these declarations to the toolkit's headers.
#pragma once

#include <cstddef>

#include "cuda/abi.hpp"

namespace mlc::tools {

using cuda::AllocationHandle;
using cuda::Context;
using cuda::Device;
using cuda::DevicePointer;
using cuda::Handle;
using cuda::IpcHandle;
using cuda::kNotSupported;
using cuda::PointerAttribute;
using cuda::Result;
using cuda::Stream;
using WideFlags = unsigned long long;

constexpr unsigned kAttachGlobal = 1;
constexpr unsigned kHostWriteCombined = 4;
constexpr unsigned kIpcLazyPeerAccess = 1;
constexpr unsigned kStreamNonBlocking = 1;
constexpr int kCaptureThreadLocal = 1;
constexpr int kGranularityMinimum = 0;
constexpr int kAccessReadWrite = 3;
constexpr int kAllocationPinned = 1;
constexpr int kAllocationManaged = 2;
constexpr int kLocationDevice = 1;
constexpr int kLocationHostNuma = 3;
constexpr int kExternalOpaqueFd = 1;

struct Location {  // CUmemLocation
    int type = kLocationDevice;
    int id = 0;
};

struct Access {  // CUmemAccessDesc
    Location location{};
    int flags = kAccessReadWrite;
};

struct PoolProperties {  // CUmemPoolProps
    int type = kAllocationPinned;
    unsigned handle_types = 0;
    Location location{};
    void* reserved[9]{};
};

struct ChunkProperties {  // CUmemAllocationProp
    int type = kAllocationPinned;
    unsigned handle_types = 0;
    Location location{};
    void* reserved[2]{};
};

struct AllocationNode {  // CUDA_MEM_ALLOC_NODE_PARAMS
    PoolProperties properties{};
    const Access* access = nullptr;
    std::size_t access_count = 0;
    std::size_t length = 0;
    DevicePointer address = 0;
};

struct ExternalMemory {  // CUDA_EXTERNAL_MEMORY_HANDLE_DESC
    int type = kExternalOpaqueFd;
    alignas(void*) int fd = -1;
    void* rest_of_handle = nullptr;
    unsigned long long length = 0;
    unsigned reserved[17]{};
};

struct ExternalBuffer {  // CUDA_EXTERNAL_MEMORY_BUFFER_DESC
    unsigned long long offset = 0;
    unsigned long long length = 0;
    unsigned reserved[17]{};
};

struct PoolPointerToken {  // CUmemPoolPtrExportData
    unsigned char bytes[64];
};

// One row per entry point: the exported name, then the parameters. All return a Result.
// clang-format off
#define MLC_CHECK_ENTRIES(X) \
    X(cuInit, unsigned) \
    X(cuDeviceGetCount, int*) \
    X(cuDeviceGetName, char*, int, Device) \
    X(cuPointerGetAttributes, unsigned, PointerAttribute*, void**, DevicePointer) \
    X(cuDevicePrimaryCtxRetain, Context*, Device) \
    X(cuDevicePrimaryCtxRelease_v2, Device) \
    X(cuDevicePrimaryCtxReset_v2, Device) \
    X(cuCtxCreate_v2, Context*, unsigned, Device) \
    X(cuCtxDestroy_v2, Context) \
    X(cuCtxDetach, Context) \
    X(cuCtxSetCurrent, Context) \
    X(cuCtxSynchronize) \
    X(cuStreamCreate, Stream*, unsigned) \
    X(cuStreamDestroy_v2, Stream) \
    X(cuStreamBeginCapture_v2, Stream, int) \
    X(cuStreamEndCapture, Stream, Handle*) \
    X(cuMemcpyHtoD_v2, DevicePointer, const void*, std::size_t) \
    X(cuMemcpyDtoH_v2, void*, DevicePointer, std::size_t) \
    X(cuMemAlloc_v2, DevicePointer*, std::size_t) \
    X(cuMemAllocPitch_v2, DevicePointer*, std::size_t*, std::size_t, std::size_t, unsigned) \
    X(cuMemAllocManaged, DevicePointer*, std::size_t, unsigned) \
    X(cuMemFree_v2, DevicePointer) \
    X(cuMemAllocHost_v2, void**, std::size_t) \
    X(cuMemHostAlloc, void**, std::size_t, unsigned) \
    X(cuMemFreeHost, void*) \
    X(cuMemHostRegister_v2, void*, std::size_t, unsigned) \
    X(cuMemHostUnregister, void*) \
    X(cuMemAllocAsync, DevicePointer*, std::size_t, Stream) \
    X(cuMemAllocAsync_ptsz, DevicePointer*, std::size_t, Stream) \
    X(cuMemAllocFromPoolAsync, DevicePointer*, std::size_t, Handle, Stream) \
    X(cuMemAllocFromPoolAsync_ptsz, DevicePointer*, std::size_t, Handle, Stream) \
    X(cuMemFreeAsync, DevicePointer, Stream) \
    X(cuMemFreeAsync_ptsz, DevicePointer, Stream) \
    X(cuMemPoolCreate, Handle*, const PoolProperties*) \
    X(cuMemPoolDestroy, Handle) \
    X(cuMemPoolExportToShareableHandle, void*, Handle, unsigned, WideFlags) \
    X(cuMemPoolImportFromShareableHandle, Handle*, void*, unsigned, WideFlags) \
    X(cuMemPoolExportPointer, PoolPointerToken*, DevicePointer) \
    X(cuMemPoolImportPointer, DevicePointer*, Handle, PoolPointerToken*) \
    X(cuMemGetAllocationGranularity, std::size_t*, const ChunkProperties*, int) \
    X(cuMemAddressReserve, DevicePointer*, std::size_t, std::size_t, DevicePointer, WideFlags) \
    X(cuMemAddressFree, DevicePointer, std::size_t) \
    X(cuMemCreate, AllocationHandle*, std::size_t, const ChunkProperties*, WideFlags) \
    X(cuMemRelease, AllocationHandle) \
    X(cuMemMap, DevicePointer, std::size_t, std::size_t, AllocationHandle, WideFlags) \
    X(cuMemUnmap, DevicePointer, std::size_t) \
    X(cuMemSetAccess, DevicePointer, std::size_t, const Access*, std::size_t) \
    X(cuMemExportToShareableHandle, void*, AllocationHandle, unsigned, WideFlags) \
    X(cuMemImportFromShareableHandle, AllocationHandle*, void*, unsigned) \
    X(cuGraphCreate, Handle*, unsigned) \
    X(cuGraphDestroy, Handle) \
    X(cuGraphAddMemAllocNode, Handle*, Handle, const Handle*, std::size_t, AllocationNode*) \
    X(cuGraphAddMemFreeNode, Handle*, Handle, const Handle*, std::size_t, DevicePointer) \
    X(cuGraphInstantiateWithFlags, Handle*, Handle, WideFlags) \
    X(cuGraphLaunch, Handle, Stream) \
    X(cuGraphExecDestroy, Handle) \
    X(cuModuleLoadData, Handle*, const void*) \
    X(cuModuleGetGlobal_v2, DevicePointer*, std::size_t*, Handle, const char*) \
    X(cuModuleUnload, Handle) \
    X(cuLibraryLoadData, Handle*, const void*, int*, void**, unsigned, int*, void**, unsigned) \
    X(cuLibraryGetGlobal, DevicePointer*, std::size_t*, Handle, const char*) \
    X(cuLibraryGetManaged, DevicePointer*, std::size_t*, Handle, const char*) \
    X(cuLibraryUnload, Handle) \
    X(cuIpcGetMemHandle, IpcHandle*, DevicePointer) \
    X(cuIpcOpenMemHandle_v2, DevicePointer*, IpcHandle, unsigned) \
    X(cuIpcCloseMemHandle, DevicePointer) \
    X(cuImportExternalMemory, Handle*, const ExternalMemory*) \
    X(cuExternalMemoryGetMappedBuffer, DevicePointer*, Handle, const ExternalBuffer*) \
    X(cuDestroyExternalMemory, Handle)
// clang-format on

}  // namespace mlc::tools
