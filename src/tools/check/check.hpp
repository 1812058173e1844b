// `memlocus check [WAY...]`: gets memory in every way, and compares memlocus with the driver.
#pragma once

#include "tools/command_line.hpp"

namespace mlc::tools {

// Returns the exit status: 0 if all agree, 1 for a
// difference or a failed call, 2 for bad usage, 3 if there is no usable GPU. It forks a process to
// import memory from, so CUDA must not be initialised yet.
int check(Arguments arguments);

}  // namespace mlc::tools
