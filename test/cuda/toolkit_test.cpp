// Holds our own declarations of CUDA's ABI to the toolkit's headers. It passes by compiling.

#define __CUDA_API_VERSION_INTERNAL  // NOLINT: declares every exported name, _v2 and _ptsz included
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <driver_types.h>

#include <cstddef>
#include <type_traits>

#include "cuda/functions.hpp"

#if CUDA_VERSION < 12050
CUresult cuCtxRecordEvent(CUcontext, CUevent);  // newer than this toolkit
#endif

#define SAME_VALUE(ours, theirs) static_assert(static_cast<long>(ours) == static_cast<long>(theirs))
#define SAME_FIELD(Ours, our_field, Theirs, their_field)                        \
    static_assert(offsetof(Ours, our_field) == offsetof(Theirs, their_field) && \
                  sizeof(Ours{}.our_field) == sizeof(Theirs{}.their_field))

namespace {

template <class T>
concept Complete = requires {
    sizeof(T);
};

// Whether a call passes the two alike. We declare opaque handles as void*, and enumerations as int.
template <class Ours, class Theirs>
constexpr bool alike() {
    if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
        return alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
    } else if constexpr (Complete<Ours> && Complete<Theirs>) {
        // NOLINTNEXTLINE(misc-redundant-expression)
        return sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs) &&
               std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
               std::is_class_v<Ours> == std::is_class_v<Theirs>;
    } else {
        return !Complete<Ours> && !Complete<Theirs>;
    }
}

template <class... Ours, class... Theirs>
constexpr bool takes(CUresult (*)(Theirs...), void (*)(Ours...)) {
    return (alike<Ours, Theirs>() && ...);
}

static_assert(!alike<int*, std::size_t*>() && !alike<void*, CUdeviceptr>());

}  // namespace

namespace mlc::cuda {

static_assert(alike<Result, CUresult>() && alike<Result, cudaError_t>());
static_assert(std::is_same_v<Device, CUdevice>);
static_assert(std::is_same_v<DevicePointer, CUdeviceptr>);
static_assert(std::is_same_v<AllocationHandle, CUmemGenericAllocationHandle>);
static_assert(alike<Context, CUcontext>() && alike<Stream, CUstream>());

SAME_VALUE(kSuccess, CUDA_SUCCESS);
SAME_VALUE(kSuccess, cudaSuccess);
SAME_VALUE(kInvalidValue, CUDA_ERROR_INVALID_VALUE);
SAME_VALUE(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
SAME_VALUE(kNotInitialized, CUDA_ERROR_NOT_INITIALIZED);
SAME_VALUE(kDeinitialized, CUDA_ERROR_DEINITIALIZED);
SAME_VALUE(kStubLibrary, CUDA_ERROR_STUB_LIBRARY);
SAME_VALUE(kNoDevice, CUDA_ERROR_NO_DEVICE);
SAME_VALUE(kNotSupported, CUDA_ERROR_NOT_SUPPORTED);
SAME_VALUE(kNotSupported, cudaErrorNotSupported);

SAME_VALUE(DeviceAttribute::kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME_VALUE(DeviceAttribute::kConcurrentManaged, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
#if CUDA_VERSION >= 12030
SAME_VALUE(DeviceAttribute::kMpsEnabled, CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
#endif
SAME_VALUE(kMemoryTypeUnified, CU_MEMORYTYPE_UNIFIED);
SAME_FIELD(Copy2D, from.device, CUDA_MEMCPY2D, srcDevice);
SAME_FIELD(Copy2D, to.memory_type, CUDA_MEMCPY2D, dstMemoryType);
SAME_FIELD(Copy2D, to.pitch, CUDA_MEMCPY2D, dstPitch);
SAME_FIELD(Copy2D, height, CUDA_MEMCPY2D, Height);

SAME_VALUE(PointerAttribute::kContext, CU_POINTER_ATTRIBUTE_CONTEXT);
SAME_VALUE(PointerAttribute::kMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
SAME_VALUE(PointerAttribute::kHostPointer, CU_POINTER_ATTRIBUTE_HOST_POINTER);
SAME_VALUE(PointerAttribute::kBufferId, CU_POINTER_ATTRIBUTE_BUFFER_ID);
SAME_VALUE(PointerAttribute::kIsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED);
SAME_VALUE(PointerAttribute::kDeviceOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME_VALUE(PointerAttribute::kIsLegacyIpcCapable, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE);
SAME_VALUE(PointerAttribute::kRangeStart, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
SAME_VALUE(PointerAttribute::kRangeSize, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
SAME_VALUE(PointerAttribute::kAllowedHandleTypes, CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES);
SAME_VALUE(PointerAttribute::kIsRdmaCapable, CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE);
SAME_VALUE(PointerAttribute::kMemoryPool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE);
SAME_VALUE(PointerAttribute::kMappingSize, CU_POINTER_ATTRIBUTE_MAPPING_SIZE);
SAME_VALUE(PointerAttribute::kMappingBase, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR);
#if CUDA_VERSION >= 12080
SAME_VALUE(PointerAttribute::kIsDecompressCapable, CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE);
#endif

SAME_VALUE(kMemoryTypeHost, CU_MEMORYTYPE_HOST);
SAME_VALUE(kMemoryTypeDevice, CU_MEMORYTYPE_DEVICE);
SAME_VALUE(kHandleTypeFd, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
#if CUDA_VERSION >= 12030
SAME_VALUE(kHandleTypeFabric, CU_MEM_HANDLE_TYPE_FABRIC);
#endif

static_assert(alike<IpcHandle, CUipcMemHandle>() && alike<IpcHandle, cudaIpcMemHandle_t>());
static_assert(alike<Extent, cudaExtent>() && alike<PitchedPointer, cudaPitchedPtr>());
SAME_FIELD(Extent, height, cudaExtent, height);
SAME_FIELD(Extent, depth, cudaExtent, depth);
SAME_FIELD(PitchedPointer, pointer, cudaPitchedPtr, ptr);
SAME_FIELD(PitchedPointer, pitch, cudaPitchedPtr, pitch);
SAME_FIELD(PitchedPointer, width, cudaPitchedPtr, xsize);
SAME_FIELD(PitchedPointer, height, cudaPitchedPtr, ysize);
SAME_FIELD(ExternalBuffer, size, CUDA_EXTERNAL_MEMORY_BUFFER_DESC, size);
SAME_FIELD(ExternalBuffer, size, cudaExternalMemoryBufferDesc, size);
SAME_FIELD(AllocationNode, size, CUDA_MEM_ALLOC_NODE_PARAMS, bytesize);
SAME_FIELD(AllocationNode, size, cudaMemAllocNodeParams, bytesize);
SAME_FIELD(AllocationNode, pointer, CUDA_MEM_ALLOC_NODE_PARAMS, dptr);
SAME_FIELD(AllocationNode, pointer, cudaMemAllocNodeParams, dptr);

// This covers the size of every structure that a function takes.
#define SAME_PARAMETERS(name, member, ...) \
    static_assert(takes(::name, static_cast<void (*)(__VA_ARGS__)>(nullptr)), #name);
MLC_DRIVER_FUNCTIONS(SAME_PARAMETERS)

SAME_VALUE(kAttachGlobal, CU_MEM_ATTACH_GLOBAL);
SAME_VALUE(kAttachGlobal, cudaMemAttachGlobal);
SAME_VALUE(kHostWriteCombined, CU_MEMHOSTALLOC_WRITECOMBINED);
SAME_VALUE(kHostWriteCombined, cudaHostAllocWriteCombined);
SAME_VALUE(kIpcLazyPeerAccess, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
SAME_VALUE(kIpcLazyPeerAccess, cudaIpcMemLazyEnablePeerAccess);
SAME_VALUE(kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
SAME_VALUE(kCaptureThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
SAME_VALUE(kGranularityMinimum, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
SAME_VALUE(kAccessReadWrite, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
SAME_VALUE(kAllocationPinned, CU_MEM_ALLOCATION_TYPE_PINNED);
#if CUDA_VERSION >= 13000
SAME_VALUE(kAllocationManaged, CU_MEM_ALLOCATION_TYPE_MANAGED);
#endif
SAME_VALUE(kLocationDevice, CU_MEM_LOCATION_TYPE_DEVICE);
SAME_VALUE(kLocationHostNuma, CU_MEM_LOCATION_TYPE_HOST_NUMA);
SAME_VALUE(kRangeHandleDmaBuf, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD);
SAME_VALUE(DeviceAttribute::kRdmaSupported, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED);
SAME_VALUE(DeviceAttribute::kDmaBufSupported, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED);
SAME_VALUE(kExternalOpaqueFd, CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD);

SAME_FIELD(Location, id, CUmemLocation, id);
SAME_FIELD(Access, flags, CUmemAccessDesc, flags);
SAME_FIELD(PoolProperties, handle_types, CUmemPoolProps, handleTypes);
SAME_FIELD(PoolProperties, location, CUmemPoolProps, location);
SAME_FIELD(ChunkProperties, handle_types, CUmemAllocationProp, requestedHandleTypes);
SAME_FIELD(ChunkProperties, location, CUmemAllocationProp, location);
SAME_FIELD(ChunkProperties, compression, CUmemAllocationProp, allocFlags.compressionType);
SAME_FIELD(ChunkProperties, usage, CUmemAllocationProp, allocFlags.usage);
SAME_FIELD(ChunkProperties, rdma_capable, CUmemAllocationProp, allocFlags.gpuDirectRDMACapable);
SAME_FIELD(ExternalMemory, fd, CUDA_EXTERNAL_MEMORY_HANDLE_DESC, handle.fd);
SAME_FIELD(ExternalMemory, size, CUDA_EXTERNAL_MEMORY_HANDLE_DESC, size);

SAME_VALUE(kInvalidDevice, CUDA_ERROR_INVALID_DEVICE);
SAME_VALUE(kInvalidContext, CUDA_ERROR_INVALID_CONTEXT);
SAME_VALUE(kNotReady, CUDA_ERROR_NOT_READY);
SAME_VALUE(kContextIsDestroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED);
SAME_VALUE(kNotPermitted, CUDA_ERROR_NOT_PERMITTED);
SAME_VALUE(kCaptureUnsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
SAME_VALUE(kCaptureInvalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
SAME_VALUE(kCaptureImplicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
SAME_VALUE(kEventDisableTiming, CU_EVENT_DISABLE_TIMING);
SAME_VALUE(kCaptureRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME_VALUE(kCaptureActive, CU_STREAM_CAPTURE_STATUS_ACTIVE);
SAME_VALUE(kUserObjectNoDestructorSync, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
SAME_VALUE(kUserObjectMove, CU_GRAPH_USER_OBJECT_MOVE);
SAME_VALUE(kHostPortable, CU_MEMHOSTALLOC_PORTABLE);
SAME_VALUE(kPeerAccessAlreadyEnabled, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
SAME_VALUE(kPeerAccessNotEnabled, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
SAME_VALUE(PoolAttribute::kInternalDependencies, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES);
SAME_VALUE(PoolAttribute::kUsed, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
SAME_VALUE(PoolAttribute::kUsedPeak, CU_MEMPOOL_ATTR_USED_MEM_HIGH);
SAME_VALUE(PoolAttribute::kReleaseThreshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
SAME_VALUE(PoolAttribute::kReserved, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
SAME_VALUE(PoolAttribute::kReservedPeak, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH);
#if CUDA_VERSION >= 12080
SAME_FIELD(PoolProperties, usage, CUmemPoolProps, usage);
SAME_VALUE(kUsageDecompress, CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS);
SAME_VALUE(DeviceAttribute::kDecompressAlgorithms,
           CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK);
#endif

}  // namespace mlc::cuda
