// The driver as pools and markers see it.
#pragma once

#include "base/shared.hpp"
#include "cuda/driver.hpp"
#include "memlocus.h"

namespace mlc::stream {

using cuda::Context, cuda::Device, cuda::DevicePointer, cuda::Handle, cuda::Result, cuda::Stream;
using cuda::kSuccess, cuda::UniqueId;

extern constinit Shared<const cuda::Driver*> calls_in_use;

// Before bind_calls, and in a forked child, every function fails with kNotSupported.
inline const cuda::Driver& calls() { return *calls_in_use.load(); }

// False if there is no driver, or if this process is a child that may not call it.
[[nodiscard]] bool bind_calls();

// True in the child of a process that had bound them.
bool calls_disabled_by_fork();

mlc_status_t status_of(Result result);

// Whether the handle's meaning depends on the current context.
inline bool is_default(Stream stream) {
    return reinterpret_cast<std::uintptr_t>(stream) <= cuda::kPerThreadStream;
}

inline bool is_legacy(Stream stream) {
    return reinterpret_cast<std::uintptr_t>(stream) <= cuda::kLegacyStream;
}

// Asking for the legacy stream's id or context crashes driver 580 while another thread captures. So
// its id is made from its context's.
constexpr UniqueId legacy_stream_id(UniqueId context) { return context | UniqueId{1} << 63; }

inline Result get_stream_id(Stream stream, UniqueId& id, const cuda::Driver& driver = calls()) {
    if (!is_legacy(stream)) return driver.stream_id(stream, &id);
    const Result result = driver.context_id(nullptr, &id);
    id = legacy_stream_id(id);
    return result;
}

inline Result get_stream_context(Stream stream, Context& context,
                                 const cuda::Driver& driver = calls()) {
    if (!is_legacy(stream)) return driver.stream_context(stream, &context);
    const Result result = driver.current_context(&context);
    return result == kSuccess && context == nullptr ? cuda::kInvalidContext : result;
}

// The legacy stream cannot be captured, which saves the query.
inline bool is_capturing(Stream stream) {
    int status = 0;
    return !is_legacy(stream) && calls().is_capturing(stream, &status) == kSuccess && status != 0;
}

}  // namespace mlc::stream
