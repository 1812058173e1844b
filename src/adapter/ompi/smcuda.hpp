// Keeps smcuda, the transport by which ob1 uses IPC, whether or not CUDA started before MPI. Stock
// drops it unless there is a context in which to make its stream.
#pragma once

#include "adapter/ompi/abi.hpp"

namespace mlc::adapter::ompi {

// For Open MPI 5.0. `opal` is its library, and `component` that of its CUDA component. Changes
// nothing, and logs why, if they are not as expected.
void keep_smcuda(Accelerator& table, void* opal, void* component);

}  // namespace mlc::adapter::ompi
