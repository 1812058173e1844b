// The subcommands of `memlocus`. Each returns the exit status.
#pragma once

#include "tools/command_line.hpp"
#include "tools/output.hpp"

namespace mlc::tools {

int doctor(Arguments arguments);
int run(Arguments arguments);
int info(Arguments arguments);

}  // namespace mlc::tools
