// Answers Open MPI's question "is this GPU memory?", which it asks several times per message and
// would otherwise pass to the driver.
#pragma once

#include "adapter/ompi/abi.hpp"

namespace mlc::adapter::ompi {

// Puts our answer in `slot`, which holds the function of the CUDA component in library `component`.
// False, with nothing changed, if a function that we need is missing.
[[nodiscard]] bool wrap(CheckAddr*& slot, void* component);

bool is_wrapped(CheckAddr* function);

}  // namespace mlc::adapter::ompi
