// Recognises a libcuda.so.1 that passes its calls on to another library. That library maps memory
// through its own imports, and programs may be handed its entries, so our hooks could miss both.
#pragma once

#include <optional>

#include "base/text.hpp"
#include "cuda/driver.hpp"

namespace mlc::cuda {

// The evidence that the driver forwards, if there is any yet. Never initialises CUDA.
[[nodiscard]] std::optional<Text> detect_forwarding(const Driver& cuda);

// A forwarder may load the other library only in cuInit. This patches that entry to look again, and
// gives up the territory on finding evidence. Once, after watch_territory.
void detect_forwarding_after_init(const Driver& cuda);

}  // namespace mlc::cuda
