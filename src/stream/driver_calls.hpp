// The driver as pools and markers see it.
#pragma once

#include "base/function_ref.hpp"
#include "base/shared.hpp"
#include "cuda/driver.hpp"
#include "memlocus.h"

namespace mlc::stream {

using cuda::Context, cuda::Device, cuda::DevicePointer, cuda::Handle, cuda::Result, cuda::Stream;
using cuda::kSuccess, cuda::UniqueId;

MLC_PRIVATE extern constinit Shared<const cuda::Driver*> calls_in_use;

// Before bind_calls, and in a forked child, every function fails with kNotSupported.
inline const cuda::Driver& calls() { return *calls_in_use.load(); }

// False if there is no driver, or if this process is a child that may not call it.
[[nodiscard]] MLC_PRIVATE bool bind_calls();

// True in the child of a process that had bound them.
MLC_PRIVATE bool calls_disabled_by_fork();

mlc_status_t status_of(Result result);

// Creates the event, and destroys it again if `record` fails.
Result new_event(Handle& event, FunctionRef<Result()> record);

// Whether the handle's meaning depends on the current context.
inline bool is_default(Stream stream) {
    return reinterpret_cast<std::uintptr_t>(stream) <= cuda::kPerThreadStream;
}

inline bool is_legacy(Stream stream) {
    return reinterpret_cast<std::uintptr_t>(stream) <= cuda::kLegacyStream;
}

// The legacy stream cannot be captured, which saves the query.
inline bool is_capturing(Stream stream) {
    int status = 0;
    return !is_legacy(stream) && calls().is_capturing(stream, &status) == kSuccess && status != 0;
}

}  // namespace mlc::stream
