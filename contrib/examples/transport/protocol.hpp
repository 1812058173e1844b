// What the two sides say to each other. Each Request is answered with one Reply.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace transport {

// A CUDA call failed, on this side or on the other.
struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline void check(CUresult result, const char* call) {
    if (result != CUDA_SUCCESS) throw Error(call + (" returned " + std::to_string(result)));
}

#define CHECK_CUDA(function, ...) ::transport::check(function(__VA_ARGS__), #function)

inline CUdeviceptr address_of(const void* pointer) {
    return reinterpret_cast<CUdeviceptr>(pointer);
}

inline void use_device(CUdevice device) {
    CUcontext context = nullptr;
    CHECK_CUDA(cuInit, 0);
    CHECK_CUDA(cuDevicePrimaryCtxRetain, &context, device);
    CHECK_CUDA(cuCtxSetCurrent, context);
}

constexpr auto kHandleType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

enum class Source {
    kStaged,     // the bytes follow
    kMapped,     // an allocation that the receiver has kept
    kLegacyIpc,  // ipc_handle
    kPool,       // pool and pool_pointer, with the pool's file descriptor
    kVmm,        // mapping_length, with the allocation's file descriptor
    kNone,       // no message: the allocation is about to be freed
};

struct Request {
    Source source;
    bool keep;  // the receiver may leave the allocation mapped, since it will be told of the free
    std::uint64_t id;
    std::size_t offset;
    std::size_t length;
    CUipcMemHandle ipc_handle;
    CUmemoryPool pool;  // the sender's, usable only as a name
    CUmemPoolPtrExportData pool_pointer;
    std::size_t mapping_length;
};

struct Reply {
    char error[96];  // empty on success
};

}  // namespace transport
