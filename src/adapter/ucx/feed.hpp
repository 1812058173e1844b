// Feeds UCX's memory events, in place of its own CUDA hooks.
#pragma once

namespace mlc::adapter::ucx {

// To be called before UCX's first handler of memory type events is added. Acts once.
void attach();

}  // namespace mlc::adapter::ucx
