// Answers Open MPI 4.1's question "is this GPU memory?", which it asks several times per message
// and would otherwise pass to the driver.
#pragma once

namespace mlc::adapter::ompi4 {

// 1 for GPU memory, or else 0. `convertor` may be null.
using IsGpuBuffer = int(const void* address, void* convertor);

// Finds what the answers need in Open MPI's CUDA library.
[[nodiscard]] bool prepare_answers(void* common_cuda);

// Puts our answer in `slot`, which holds Open MPI's.
void wrap(IsGpuBuffer*& slot);

// Whether Open MPI has met a GPU buffer, and so has its streams.
bool uses_gpu();

}  // namespace mlc::adapter::ompi4
