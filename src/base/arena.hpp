// The memory behind the cache: one reservation, handed out in cache lines and never taken back.
//
// It does not come from malloc, because it is needed inside the driver's munmap. It is never
// unmapped, so a lock-free reader may follow a stale offset without a fault.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/shared.hpp"
#include "base/state_lock.hpp"

namespace mlc::arena {

// Half the size of a pointer. A multiple of kCacheLine, which leaves the low bits free for tags.
// Zero is none.
using Offset = std::uint32_t;

extern constinit Isolated<std::byte*> start;

// Zeroed memory, or none when the arena is full or the kernel refuses.
Offset take(std::size_t bytes) MLC_REQUIRES(state_lock);

std::size_t bytes_taken() MLC_REQUIRES(state_lock);

template <class T>
T* at(Offset offset) {
    return reinterpret_cast<T*>(start.load() + offset);
}

inline Offset offset_of(const void* object) {
    return static_cast<Offset>(static_cast<const std::byte*>(object) - start.load());
}

}  // namespace mlc::arena
