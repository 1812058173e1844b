// The part of CUDA's ABI that memlocus uses, so that no toolkit is needed to build it, and none
// decides what it does. A test holds these declarations to the toolkit's headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mlc::cuda {

using Result = int;  // CUresult, and cudaError_t
using Device = int;
using DevicePointer = unsigned long long;
using AllocationHandle = unsigned long long;  // CUmemGenericAllocationHandle
using Handle = void*;                         // any of the driver's opaque pointers
using Context = Handle;
using Stream = Handle;

constexpr Result kSuccess = 0;
constexpr Result kInvalidValue = 1;
constexpr Result kOutOfMemory = 2;
constexpr Result kNotInitialized = 3;
constexpr Result kDeinitialized = 4;
constexpr Result kStubLibrary = 34;
constexpr Result kNoDevice = 100;
constexpr Result kNotSupported = 801;

enum class PointerAttribute : int {
    kContext = 1,
    kMemoryType = 2,
    kHostPointer = 4,
    kBufferId = 7,
    kIsManaged = 8,
    kDeviceOrdinal = 9,
    kIsLegacyIpcCapable = 10,
    kRangeStart = 11,
    kRangeSize = 12,
    kAllowedHandleTypes = 14,
    kIsRdmaCapable = 15,
    kMemoryPool = 17,
    kMappingSize = 18,
    kMappingBase = 19,
    kIsDecompressCapable = 21,
};

enum class DeviceAttribute : int { kRdmaSupported = 116, kDmaBufSupported = 124 };

constexpr unsigned kMemoryTypeHost = 1;
constexpr unsigned kMemoryTypeDevice = 2;

constexpr unsigned kHandleTypeFd = 1;
constexpr unsigned kHandleTypeFabric = 8;

// Passed by value, so their sizes are part of the calling convention.
struct IpcHandle {
    char bytes[64];
};
struct Extent {  // cudaExtent
    std::size_t width, height, depth;
};

struct PitchedPointer {  // cudaPitchedPtr
    void* pointer;
    std::size_t pitch, width, height;
};

struct ExternalBuffer {  // the start of CUDA_EXTERNAL_MEMORY_BUFFER_DESC and of the runtime's twin
    unsigned long long offset, size;
};

struct AllocationNode {  // CUDA_MEM_ALLOC_NODE_PARAMS, cudaMemAllocNodeParams
    char pool_properties[88];
    const void* access;
    std::size_t access_count;
    std::size_t size;
    DevicePointer pointer;
};

}  // namespace mlc::cuda
