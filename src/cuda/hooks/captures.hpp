// The graph captures that hooks have seen begin and not yet end. CUDA cannot be asked for them.
//
// A capture is listed before the driver begins it, and its hook then waits for the holds on its
// device. A hold is granted only while no capture is listed there. So the two never overlap, unless
// a hold lasts longer than the hook will wait.
#pragma once

#include "base/function_ref.hpp"
#include "base/private.hpp"
#include "base/shared.hpp"
#include "cuda/abi.hpp"

namespace mlc::cuda {

// On every device together.
extern constinit Isolated<unsigned> captures_listed;
MLC_PRIVATE bool is_any_capture_listed();

// False if a capture is in progress on the device. Otherwise none begins until the release.
[[nodiscard]] bool try_hold_captures(Device device);
void release_captures(Device device);

// For the hooks. Each runs `forward` and returns its status. No stream here is null.
Result watch_capture_begin(Stream stream, FunctionRef<Result()> forward);
Result watch_capture_end(Stream stream, FunctionRef<Result()> forward);
Result watch_stream_destroy(Stream stream, FunctionRef<Result()> forward);

// The context has ended, and its captures with it.
void forget_captures_of(Context context);

}  // namespace mlc::cuda
