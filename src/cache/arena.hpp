// The memory behind the cache: one reservation, handed out piece by piece and never taken back.
//
// It does not come from malloc, because it is needed inside the driver's munmap. It is never
// unmapped, so a lock-free reader may follow a stale offset without a fault.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/shared.hpp"
#include "base/state_lock.hpp"

namespace mlc::arena {

// Half the size of a pointer. Its alignment leaves the low bits free for tags. Zero is none.
using Offset = std::uint32_t;
constexpr std::size_t kAlignment = 32;

// The arena begins with this many zeros, so a reader may follow a zero offset without a test.
constexpr std::size_t kZeros = 16384;

MLC_HIDDEN extern constinit Isolated<std::byte*> start;

// Sets `start`, if it is not set yet. False if the kernel refuses.
[[nodiscard]] bool open() MLC_REQUIRES(state_lock);

// Zeroed memory, or none when the arena is full or the kernel refuses.
Offset take(std::size_t bytes) MLC_REQUIRES(state_lock);

// Neither counts the shadows.
std::size_t capacity() MLC_REQUIRES(state_lock);
std::size_t bytes_taken() MLC_REQUIRES(state_lock);

template <class T>
T* at(Offset offset) {
    return reinterpret_cast<T*>(start.load() + offset);
}

// Every object has a shadow of half its size, in a mirror image of the arena below its start. It is
// for what only writers use, and takes no memory unless it is written.
inline std::byte* shadow_of(Offset object, std::size_t object_bytes) {
    return start.load() - (object + object_bytes) / 2;
}

inline Offset offset_of(const void* object) {
    return static_cast<Offset>(static_cast<const std::byte*>(object) - start.load());
}

}  // namespace mlc::arena
