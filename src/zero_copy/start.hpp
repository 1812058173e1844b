// MEMLOCUS_ZERO_COPY: three parts, each of which takes effect or leaves things as they were.
#pragma once

namespace mlc::zero_copy {

// Acts once. The log and the report say what became of each part.
void start_as_configured();

}  // namespace mlc::zero_copy
