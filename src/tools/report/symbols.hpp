// Turns addresses into functions, files and lines, with elfutils.
#pragma once

#include "tools/report/rank.hpp"

namespace mlc::tools::merged {

// Fills in each frame's place from the object as it is on this machine, if that is the build that
// ran. Adds a note for each of the program's own objects of which it is not.
void resolve(Sites& sites, std::vector<std::string>& notes);

}  // namespace mlc::tools::merged
