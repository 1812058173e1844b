// The part of the driver's ABI that pools and markers use. A test holds it to the toolkit's
// headers.
#pragma once

#include <cstddef>

#include "cuda/driver.hpp"
#include "memlocus.h"

namespace mlc::pool {

using cuda::Context, cuda::Device, cuda::DevicePointer, cuda::Handle, cuda::Result, cuda::Stream;
using cuda::kSuccess;
using Id = unsigned long long;  // of a context, stream, capture or buffer; never reused

constexpr Result kInvalidDevice = 101;
constexpr Result kInvalidContext = 201;
constexpr Result kNotReady = 600;
constexpr Result kContextIsDestroyed = 709;
constexpr Result kNotPermitted = 800;
constexpr Result kCaptureUnsupported = 900;
constexpr Result kCaptureInvalidated = 901;
constexpr Result kCaptureImplicit = 906;

constexpr std::uintptr_t kLegacyStream = 1;
constexpr std::uintptr_t kPerThreadStream = 2;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventDisableTiming = 2;
constexpr int kCaptureRelaxed = 2;
constexpr int kCaptureActive = 1;
constexpr unsigned kUserObjectNoDestructorSync = 1;
constexpr unsigned kUserObjectMove = 1;
constexpr unsigned kAttachGlobal = 1;
constexpr unsigned kHostPortable = 1;

constexpr int kContextEventsSince = 12050;
constexpr int kDecompressSince = 12080;
constexpr int kDecompressAlgorithms = 136;  // a device attribute
constexpr unsigned short kUsageDecompress = 2;

enum class PoolAttribute : int { kReleaseThreshold = 4, kReserved = 5, kReservedPeak = 6 };

struct PoolProperties {  // CUmemPoolProps
    int type = 1;        // pinned
    unsigned handle_types = 0;
    int location_type = 1;  // a device
    Device device = 0;
    void* win32_attributes = nullptr;
    std::size_t max_size = 0;
    unsigned short usage = 0;
    unsigned char reserved[54]{};
};

using HostFunction = void (*)(void*);

// X(exported name, member, parameters...)
// clang-format off
#define MLC_POOL_CALLS(X) \
    X(cuInit, init, unsigned) \
    X(cuDeviceGetAttribute, device_attribute, int*, int, Device) \
    X(cuCtxGetId, context_id, Context, Id*) \
    X(cuCtxPushCurrent_v2, push_context, Context) \
    X(cuCtxPopCurrent_v2, pop_context, Context*) \
    X(cuCtxSynchronize, synchronize_context) \
    X(cuStreamCreate, create_stream, Stream*, unsigned) \
    X(cuStreamGetId, stream_id, Stream, Id*) \
    X(cuStreamGetCtx, stream_context, Stream, Context*) \
    X(cuStreamSynchronize, synchronize_stream, Stream) \
    X(cuStreamWaitEvent, wait_event, Stream, Handle, unsigned) \
    X(cuStreamIsCapturing, capture_status, Stream, int*) \
    X(cuStreamGetCaptureInfo_v2, capture_info, Stream, int*, Id*, Handle*, const Handle**, std::size_t*) \
    X(cuThreadExchangeStreamCaptureMode, exchange_capture_mode, int*) \
    X(cuUserObjectCreate, create_user_object, Handle*, void*, HostFunction, unsigned, unsigned) \
    X(cuGraphRetainUserObject, retain_user_object, Handle, Handle, unsigned, unsigned) \
    X(cuEventCreate, create_event, Handle*, unsigned) \
    X(cuEventDestroy_v2, destroy_event, Handle) \
    X(cuEventRecord, record_event, Handle, Stream) \
    X(cuEventQuery, query_event, Handle) \
    X(cuEventSynchronize, synchronize_event, Handle) \
    X(cuMemAlloc_v2, allocate_device, DevicePointer*, std::size_t) \
    X(cuMemAllocManaged, allocate_managed, DevicePointer*, std::size_t, unsigned) \
    X(cuMemHostAlloc, allocate_pinned, void**, std::size_t, unsigned) \
    X(cuMemFree_v2, free_device, DevicePointer) \
    X(cuMemFreeHost, free_pinned, void*) \
    X(cuMemPoolCreate, create_pool, Handle*, const PoolProperties*) \
    X(cuMemPoolDestroy, destroy_pool, Handle) \
    X(cuMemPoolTrimTo, trim_pool, Handle, std::size_t) \
    X(cuMemPoolGetAttribute, pool_attribute, Handle, PoolAttribute, void*) \
    X(cuMemPoolSetAttribute, set_pool_attribute, Handle, PoolAttribute, void*) \
    X(cuMemAllocFromPoolAsync, allocate_async, DevicePointer*, std::size_t, Handle, Stream) \
    X(cuMemFreeAsync, free_async, DevicePointer, Stream)
// clang-format on

// Until they are bound, and in a forked child, all fail with kNotSupported.
struct Calls {
#define MLC_DECLARE(name, member, ...) cuda::DriverCall<__VA_ARGS__> member;
    MLC_POOL_CALLS(MLC_DECLARE)
#undef MLC_DECLARE
    // Bound only if the driver has it and the settings allow it.
    cuda::DriverCall<Context, Handle> record_context_event;
};
extern constinit Calls calls;

// False if there is no driver, or if this process is a child that may not call it.
[[nodiscard]] bool bind_calls();

// For the child of a fork. It has no effect unless the parent had bound them.
void forswear_calls();
bool calls_forsworn();

mlc_status_t status_of(Result result);

// Whether the handle's meaning depends on the current context.
inline bool is_default(Stream stream) {
    return reinterpret_cast<std::uintptr_t>(stream) <= kPerThreadStream;
}

// The legacy stream cannot be captured, which saves the query.
inline bool is_capturing(Stream stream) {
    int status = 0;
    return reinterpret_cast<std::uintptr_t>(stream) > kLegacyStream &&
           calls.capture_status(stream, &status) == kSuccess && status != 0;
}

}  // namespace mlc::pool
