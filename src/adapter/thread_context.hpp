// Open MPI copies a GPU buffer on whichever thread sends it, which may have no context.
#pragma once

#include "adapter/buffer.hpp"
#include "cuda/abi.hpp"

namespace mlc::adapter {

// Null if the thread has none.
cuda::Context current_context();

// Gives a thread that has no context the buffer's own, or else its device's primary one. It never
// creates one: false if there is none to give.
[[nodiscard]] bool ensure_context(const Buffer& buffer);

}  // namespace mlc::adapter
