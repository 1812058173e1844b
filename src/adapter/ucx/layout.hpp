// Finds out how a libucs lays out what it says of memory, by trying it. The version cannot tell:
// UCX's master has the next release's number for months before it has that release's layout.
#pragma once

#include <optional>

#include "adapter/ucx/abi.hpp"

namespace mlc::adapter::ucx {

// Nothing if it is not a layout that we know. Touches none of UCX's state.
std::optional<Layout> probe_layout(void* ucs);

}  // namespace mlc::adapter::ucx
