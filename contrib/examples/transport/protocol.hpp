// What the two sides say to each other. Each Request is answered with one Reply.
#pragma once

#include <cuda.h>

#include <memlocus.hpp>
#include <optional>
#include <stdexcept>
#include <string>

namespace transport {

// A CUDA call failed, or the receiver refused a message.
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

struct Request {
    std::size_t length;
    std::optional<mlc_token_t> token;  // without one, the bytes follow
};

enum class Reply { kReceived, kCannotOpen, kTooLong };

}  // namespace transport
