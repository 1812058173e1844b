// Legacy IPC, in a GPU's context.
#pragma once

#include "base/range.hpp"
#include "cuda/abi.hpp"
#include "transfer/gpu.hpp"

namespace mlc::transfer {

// The driver packs allocations of up to this size together, and their handles can repeat.
constexpr std::size_t kLargestPackedAllocation = 2 << 20;

[[nodiscard]] bool get_ipc_handle(Gpu& gpu, Address base, cuda::IpcHandle& handle);

// Zero on failure. It waits for no kernel.
Address open_ipc_handle(Gpu& gpu, const cuda::IpcHandle& handle);

// It waits for all the context's work, unless the context has ended.
void close_ipc_mapping(Gpu& gpu, Address base);

}  // namespace mlc::transfer
