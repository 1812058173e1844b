#include <iterator>

#include "api.hpp"

namespace mlc::sim {
namespace {

struct Error {
    Result code;
    const char* name;
    const char* text;
};

constexpr Error kErrors[] = {
    {kSuccess, "CUDA_SUCCESS", "no error"},
    {kInvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {kNotInitialized, "CUDA_ERROR_NOT_INITIALIZED", "not initialised"},
    {kDeinitialized, "CUDA_ERROR_DEINITIALIZED", "shut down"},
    {kNoDevice, "CUDA_ERROR_NO_DEVICE", "no device"},
    {kInvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "invalid device"},
    {kInvalidImage, "CUDA_ERROR_INVALID_IMAGE", "invalid image"},
    {kInvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "invalid context"},
    {kAlreadyMapped, "CUDA_ERROR_ALREADY_MAPPED", "already mapped"},
    {kNotMapped, "CUDA_ERROR_NOT_MAPPED", "not mapped"},
    {kFileNotFound, "CUDA_ERROR_FILE_NOT_FOUND", "file not found"},
    {kOperatingSystem, "CUDA_ERROR_OPERATING_SYSTEM", "a system call failed"},
    {kInvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
    {kIllegalState, "CUDA_ERROR_ILLEGAL_STATE", "illegal state"},
    {kNotFound, "CUDA_ERROR_NOT_FOUND", "not found"},
    {kNotReady, "CUDA_ERROR_NOT_READY", "not ready"},
    {cuda::kPeerAccessUnsupported, "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED", "no peer access"},
    {cuda::kPeerAccessAlreadyEnabled, "CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", "already enabled"},
    {cuda::kPeerAccessNotEnabled, "CUDA_ERROR_PEER_ACCESS_NOT_ENABLED", "not enabled"},
    {kContextIsDestroyed, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "context destroyed"},
    {kAlreadyRegistered, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", "already registered"},
    {kNotRegistered, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", "not registered"},
    {kNotPermitted, "CUDA_ERROR_NOT_PERMITTED", "not permitted"},
    {kNotSupported, "CUDA_ERROR_NOT_SUPPORTED", "not supported"},
    {kCaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "not allowed during capture"},
    {kCaptureInvalidated, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "capture invalidated"},
    {kCaptureImplicit, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "legacy stream used during capture"},
    {kCapturedEvent, "CUDA_ERROR_CAPTURED_EVENT", "event recorded during capture"},
    {999, "CUDA_ERROR_UNKNOWN", "unknown error"},
};

Result look_up(Result code, const char* Error::*member, const char*& result) {
    const auto* found = std::ranges::find(kErrors, code, &Error::code);
    result = found == std::end(kErrors) ? nullptr : found->*member;
    return result ? kSuccess : kInvalidValue;
}

}  // namespace

Result error_name(Result code, const char*& name) { return look_up(code, &Error::name, name); }
Result error_text(Result code, const char*& text) { return look_up(code, &Error::text, text); }

}  // namespace mlc::sim
