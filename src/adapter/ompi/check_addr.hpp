// Answers Open MPI's question "is this GPU memory?", which it asks several times per message and
// would otherwise pass to the driver.
#pragma once

#include <cstdint>

namespace mlc::adapter::ompi {

// 0 for host memory, 1 for GPU memory, or a negative error.
using CheckAddr = int(const void* address, int* device, std::uint64_t* flags);

// Puts our answer in `slot`, which holds the function of the CUDA component in library `component`.
// False, with nothing changed, if a function that we need is missing.
[[nodiscard]] bool wrap(CheckAddr*& slot, void* component);

bool is_wrapped(CheckAddr* function);

}  // namespace mlc::adapter::ompi
