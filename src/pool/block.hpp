// Block descriptors. They are kept apart from the memory, which the CPU may be unable to access.
#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "cuda/abi.hpp"

namespace mlc::pool {

class SlabPool;
struct Fence;
struct Slab;

using cuda::UniqueId;

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr std::size_t kGranule = 512;  // of sizes and addresses, as with cudaMalloc
constexpr std::size_t kLargestBlock = std::size_t{1} << 46;

struct Block {
    Address base = 0;
    std::size_t size = 0;
    std::size_t requested = 0;  // less than `size` if it has a longer slab to itself
    Block* next = nullptr;      // in a size bin, a BlockIndex, or the spares
    Block* previous = nullptr;  // in a size bin
    Block* below = nullptr;     // its neighbours in the slab
    Block* above = nullptr;
    Fence* fence = nullptr;  // set from its free until the work before that has finished
    Slab* slab = nullptr;    // null in a driver pool
    SlabPool* pool = nullptr;
    UniqueId capture = 0;          // the one in which it was allocated
    std::uint32_t references = 0;  // the user, and each graph that may use it
    bool is_free = false;
};

}  // namespace mlc::pool
