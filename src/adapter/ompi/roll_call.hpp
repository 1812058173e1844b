// Whether the other ranks of this node have the adapter. Ranks that disagree on their transports
// wait for each other for ever, and any of them may have been started without us.
//
// The answers travel with the transports' own addresses, in PMIx's exchange at the start of a job.
#pragma once

#include "adapter/ompi/abi.hpp"

namespace mlc::adapter::ompi {

// Call it while the transports are being chosen. `opal` is Open MPI's library.
[[nodiscard]] bool answer_roll_call(void* opal);

// Call it once Open MPI connects to `process`.
bool has_answered(const Process& process);

}  // namespace mlc::adapter::ompi
