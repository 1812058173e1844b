// Installs the hook tables, and remembers what became of each row.
#pragma once

#include <optional>

#include "base/text.hpp"
#include "cuda/driver.hpp"
#include "memlocus.h"

namespace mlc::cuda {

// Each installs all that it should or nothing, and says why not. One call at a time.
[[nodiscard]] std::optional<Text> install_entry_hooks(const Driver& cuda);
[[nodiscard]] std::optional<Text> install_import_hooks(const Driver& cuda);

// The territory's hooks, then the driver table's, then the runtime table's.
std::optional<mlc_hook_t> hook_report(std::size_t index);

}  // namespace mlc::cuda
