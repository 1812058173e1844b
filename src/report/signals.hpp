// Sees some signals before the program does, and the program cannot tell.
#pragma once

#include <csignal>
#include <optional>
#include <span>

#include "base/text.hpp"

namespace mlc::report {

// It runs in a signal handler. `is_fatal` says that the program has none, and is about to end. It
// returns false to drop the signal.
using SignalWatcher = bool(int signal, const siginfo_t& info, const void* context, bool is_fatal);

// Once, for this process and not its children. Returns the reason if it cannot.
[[nodiscard]] std::optional<Text> watch_signals(std::span<const int> signals,
                                                SignalWatcher* watcher);

}  // namespace mlc::report
