// The part of the driver's ABI that the simulation needs beyond what memlocus itself declares.
#pragma once

#include <optional>

#include "base/range.hpp"
#include "cuda/abi.hpp"

namespace mlc::sim {

using cuda::Copy2D;
using cuda::Device, cuda::Handle, cuda::IpcHandle, cuda::PointerAttribute, cuda::Result;
using cuda::kDeinitialized, cuda::kInvalidValue, cuda::kNoDevice, cuda::kNotInitialized;
using cuda::kHandleTypeFabric, cuda::kHandleTypeFd, cuda::kOutOfMemory, cuda::kSuccess;
using std::size_t, std::uint64_t;

constexpr Result kInvalidDevice = 101;
constexpr Result kInvalidImage = 200;
constexpr Result kInvalidContext = 201;
constexpr Result kAlreadyMapped = 208;
constexpr Result kNotMapped = 211;
constexpr Result kFileNotFound = 301;
constexpr Result kOperatingSystem = 304;
constexpr Result kInvalidHandle = 400;
constexpr Result kIllegalState = 401;
constexpr Result kNotFound = 500;
constexpr Result kNotReady = 600;
constexpr Result kContextIsDestroyed = 709;
constexpr Result kAlreadyRegistered = 712;
constexpr Result kNotRegistered = 713;
constexpr Result kNotPermitted = 800;
constexpr Result kNotSupported = 801;
constexpr Result kCaptureUnsupported = 900;
constexpr Result kCaptureInvalidated = 901;
constexpr Result kCaptureImplicit = 906;
constexpr Result kCapturedEvent = 907;

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kGiB = size_t{1} << 30;
constexpr int kDeviceCount = 2;

constexpr int kDecompressVersion = 12080;
constexpr unsigned short kUsageDecompress = 2;
constexpr unsigned kAccessReadWrite = 3;

enum class AllocationType : int { kPinned = 1, kManaged = 2 };

struct Location {
    enum Type : int { kNone, kDevice, kHost, kHostNuma } type;
    int id;
};

struct AccessDescription {
    Location location;
    unsigned flags;
};

struct PoolProperties {
    AllocationType type;
    unsigned handle_types;
    Location location;
    void* win32_attributes;
    size_t max_size;
    unsigned short usage;
    unsigned char reserved[54];
};

struct PhysicalProperties {  // CUmemAllocationProp
    AllocationType type;
    unsigned handle_types;
    Location location;
    void* win32_metadata;
    unsigned char compression;
    unsigned char rdma_capable;
    unsigned short usage;
    unsigned char reserved[4];
};

struct AllocationNodeParameters {
    PoolProperties pool;
    const AccessDescription* access;
    size_t access_count;
    size_t size;
    Address address;
};

struct NodeParameters {
    enum Type : int { kAllocation = 10, kFree = 11 } type;
    int reserved[3];
    union {
        AllocationNodeParameters allocation;
        Address freed;
    };
};

struct ExternalMemoryDescription {
    enum Type : int { kOpaqueFd = 1 } type;
    union {
        int fd;
        void* win32[2];
    };
    uint64_t size;
};

struct ExternalBufferDescription {
    uint64_t offset, size;
};

struct DeviceResource {
    int type;
    unsigned char padding[92];
    unsigned multiprocessors;
};

std::optional<int> only_card();  // if CUDA_VISIBLE_DEVICES leaves one
inline int device_count() { return only_card() ? 1 : kDeviceCount; }
inline bool is_device(Device device) { return device >= 0 && device < device_count(); }
inline int card_of(Device device) { return only_card().value_or(device); }

}  // namespace mlc::sim

// Returns from the calling function if `call` fails.
#define SIM_TRY(call)                                                   \
    do {                                                                \
        if (const ::mlc::cuda::Result failure = (call)) return failure; \
    } while (false)
