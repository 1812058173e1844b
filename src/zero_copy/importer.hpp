// What a rank does as the receiving side, for VMM memory and for frees alike: it listens where the
// other ranks look for it, opens their tokens, and keeps track of its transports' imports.
#pragma once

#include <optional>

#include "base/text.hpp"
#include "cuda/driver.hpp"
#include "share/ranks.hpp"

namespace mlc::zero_copy {

// Acts once; later calls give the same answer. One call at a time.
std::optional<Text> start_importer(const cuda::Driver& cuda);

// After start_importer.
const share::Ranks& ranks();

}  // namespace mlc::zero_copy
