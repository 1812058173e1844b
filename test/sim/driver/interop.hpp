// Memory that another API owns.
#pragma once

#include "heap.hpp"

namespace mlc::sim {

struct ExternalMemory : Object {
    std::shared_ptr<File> file;
    size_t size = 0;
};

struct GraphicsResource : Object {
    std::shared_ptr<File> file;
    size_t size = 0;
    std::weak_ptr<Piece> mapped;
};

}  // namespace mlc::sim
