// Watches the copies that transports ask of the driver, and tells which path each is part of.
#pragma once

#include <optional>

#include "base/text.hpp"

namespace mlc::report {

// Once. Returns why it cannot.
std::optional<Text> watch_copies();

// MPICH copies through the CUDA runtime, as the program does. Telling them apart takes a walk up
// the stack, which other processes are spared.
void expect_copies_through_runtime();

}  // namespace mlc::report
