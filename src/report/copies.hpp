// Watches the copies that transports ask of the driver, and tells which path each is part of.
#pragma once

#include <optional>

#include "base/text.hpp"

namespace mlc::report {

// Once. Returns why it cannot.
std::optional<Text> watch_copies();

}  // namespace mlc::report
