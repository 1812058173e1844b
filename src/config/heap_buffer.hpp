// Memory from malloc, for paths and file contents: they are too large for a small thread's stack.
#pragma once

#include <cstdlib>
#include <memory>

namespace mlc::config {

struct FreeBuffer {
    void operator()(char* bytes) const { std::free(bytes); }
};
using HeapBuffer = std::unique_ptr<char, FreeBuffer>;

// Null if memory ran out.
inline HeapBuffer allocate_buffer(std::size_t size) {
    return HeapBuffer(static_cast<char*>(std::malloc(size)));
}

}  // namespace mlc::config
