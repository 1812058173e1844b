#pragma once

#include <optional>

#include "base/text.hpp"

namespace mlc::hook {

// True only if the kernel says that the caller is the process's one thread.
bool is_only_thread();

// A thread that read an import slot just before it was patched still makes its call unseen. Returns
// once no thread can be between such a read and the end of the mapping system call it leads to, or
// says why that could not be shown.
[[nodiscard]] std::optional<Text> await_calls_in_flight();

}  // namespace mlc::hook
