#pragma once

#include <cstddef>

namespace mlc::python {

// cudaFree, or a function like it.
using FreeFunction = int (*)(void* block);

// As mlc_python_free, but a block that is not the pool's goes to `free_foreign`, whose result is
// returned. Otherwise the result is 0.
int free_block(void* block, std::size_t spare, FreeFunction free_foreign);

}  // namespace mlc::python
