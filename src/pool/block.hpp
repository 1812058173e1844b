// Block descriptors. They are kept apart from the memory, which the CPU may be unable to access.
#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "cuda/abi.hpp"

namespace mlc::pool {

class SlabPool;
struct Slab;
struct StreamFreeList;

using cuda::UniqueId;
using Ticket = std::uint64_t;  // see stream/tracked_stream.hpp

constexpr std::size_t kGranule = 512;  // of sizes and addresses, as with cudaMalloc
constexpr std::size_t kLargestBlock = std::size_t{1} << 46;

struct Block {
    Address base = 0;
    std::size_t size = 0;
    Block* next = nullptr;      // in a size bin, a BlockIndex, or the spares
    Block* previous = nullptr;  // in a size bin
    Block* below = nullptr;     // its neighbours in the slab
    Block* above = nullptr;
    StreamFreeList* free_list = nullptr;  // set while it is free
    StreamFreeList* last_user = nullptr;  // set while it is on its way to or from that list
    Ticket ticket = 0;                    // the work of that list's stream that may still use it
    Slab* slab = nullptr;                 // null in a driver pool
    SlabPool* pool = nullptr;
    UniqueId capture = 0;          // the one in which it was allocated
    std::size_t requested = 0;     // for the pool's owner, while the block is in use
    std::uint32_t references = 0;  // the user, and each graph that may use it
};

}  // namespace mlc::pool
