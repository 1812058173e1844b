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
using UniqueId = unsigned long long;  // of a context, stream, capture or buffer; never reused
using WideFlags = unsigned long long;
using HostFunction = void (*)(void*);

constexpr Result kSuccess = 0;
constexpr Result kInvalidValue = 1;
constexpr Result kOutOfMemory = 2;
constexpr Result kNotInitialized = 3;
constexpr Result kDeinitialized = 4;
constexpr Result kStubLibrary = 34;
constexpr Result kNoDevice = 100;
constexpr Result kInvalidDevice = 101;
constexpr Result kInvalidContext = 201;
constexpr Result kAlreadyMapped = 208;
constexpr Result kNotReady = 600;
constexpr Result kPeerAccessUnsupported = 217;
constexpr Result kPeerAccessAlreadyEnabled = 704;
constexpr Result kPeerAccessNotEnabled = 705;
constexpr Result kContextIsDestroyed = 709;
constexpr Result kNotPermitted = 800;
constexpr Result kNotSupported = 801;
constexpr Result kCaptureUnsupported = 900;
constexpr Result kCaptureInvalidated = 901;
constexpr Result kCaptureImplicit = 906;

// The first driver versions with these features.
constexpr int kContextEventsSince = 12050;
constexpr int kDecompressSince = 12080;

enum class PointerAttribute : int {
    kContext = 1,
    kMemoryType = 2,
    kHostPointer = 4,
    kSyncMemops = 6,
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

enum class DeviceAttribute : int {
    kMultiprocessors = 16,
    kConcurrentManaged = 89,
    kRdmaSupported = 116,
    kDmaBufSupported = 124,
    kMpsEnabled = 133,
    kDecompressAlgorithms = 136,
};

enum class PoolAttribute : int {
    kInternalDependencies = 3,
    kReleaseThreshold = 4,
    kReserved = 5,
    kReservedPeak = 6,
    kUsed = 7,
    kUsedPeak = 8,
};

// Streams, events and graphs.
constexpr std::uintptr_t kLegacyStream = 1;
constexpr std::uintptr_t kPerThreadStream = 2;
constexpr unsigned kStreamNonBlocking = 1;
constexpr int kHighestPriority = -100;  // the driver takes the nearest that it has
constexpr unsigned kEventDisableTiming = 2;
constexpr int kCaptureThreadLocal = 1;  // a capture mode
constexpr int kCaptureRelaxed = 2;      // a capture mode
constexpr int kCaptureActive = 1;       // a capture status
constexpr unsigned kUserObjectNoDestructorSync = 1;
constexpr unsigned kUserObjectMove = 1;

// Allocation.
constexpr unsigned kAttachGlobal = 1;
constexpr unsigned kHostPortable = 1;
constexpr unsigned kHostWriteCombined = 4;
constexpr int kGranularityMinimum = 0;
constexpr int kAccessReadWrite = 3;
constexpr int kAllocationPinned = 1;
constexpr int kAllocationManaged = 2;
constexpr int kLocationDevice = 1;
constexpr int kLocationHostNuma = 3;
constexpr unsigned short kUsageDecompress = 2;
constexpr unsigned kMemoryTypeHost = 1;
constexpr unsigned kMemoryTypeDevice = 2;
constexpr unsigned kMemoryTypeUnified = 4;

// Export and import.
constexpr unsigned kHandleTypeFd = 1;
constexpr unsigned kHandleTypeFabric = 8;
constexpr int kRangeHandleDmaBuf = 1;
constexpr int kExternalOpaqueFd = 1;
constexpr unsigned kIpcLazyPeerAccess = 1;
constexpr unsigned kContextSyncMemops = 0x80;

struct Uuid {
    char bytes[16];
};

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

struct Copy2D {  // CUDA_MEMCPY2D
    struct Side {
        std::size_t x = 0, y = 0;
        unsigned memory_type = kMemoryTypeUnified;
        std::uintptr_t host = 0;
        DevicePointer device = 0;
        Handle array = nullptr;
        std::size_t pitch = 0;
    } from, to;
    std::size_t width, height;
};

struct ArrayShape {  // CUDA_ARRAY_DESCRIPTOR
    std::size_t width, height;
    unsigned format, channels;
};

struct Array3dShape {  // CUDA_ARRAY3D_DESCRIPTOR
    std::size_t width, height, depth;
    unsigned format, channels, flags;
};

struct Location {  // CUmemLocation
    int type = kLocationDevice;
    int id = 0;

    bool operator==(const Location&) const = default;
};

struct Access {  // CUmemAccessDesc
    Location location{};
    int flags = kAccessReadWrite;
};

struct PoolProperties {  // CUmemPoolProps
    int type = kAllocationPinned;
    unsigned handle_types = 0;
    Location location{};
    void* win32_attributes = nullptr;
    std::size_t max_size = 0;
    unsigned short usage = 0;
    unsigned char reserved[54]{};
};

struct ChunkProperties {  // CUmemAllocationProp
    int type = kAllocationPinned;
    unsigned handle_types = 0;
    Location location{};
    void* win32_attributes = nullptr;
    unsigned char compression = 0;
    unsigned char rdma_capable = 0;
    unsigned short usage = 0;
    unsigned char reserved[4]{};
};

struct AllocationNode {  // CUDA_MEM_ALLOC_NODE_PARAMS, cudaMemAllocNodeParams
    PoolProperties properties{};
    const Access* access = nullptr;
    std::size_t access_count = 0;
    std::size_t size = 0;
    DevicePointer pointer = 0;
};

struct ExternalMemory {  // CUDA_EXTERNAL_MEMORY_HANDLE_DESC
    int type = kExternalOpaqueFd;
    alignas(void*) int fd = -1;
    void* rest_of_handle = nullptr;
    unsigned long long size = 0;
    unsigned reserved[17]{};
};

// CUDA_EXTERNAL_MEMORY_BUFFER_DESC. The runtime's version starts alike, but may be shorter.
struct ExternalBuffer {
    unsigned long long offset = 0;
    unsigned long long size = 0;
    unsigned reserved[17]{};
};

struct PoolPointerToken {  // CUmemPoolPtrExportData
    unsigned char bytes[64];
};

}  // namespace mlc::cuda
