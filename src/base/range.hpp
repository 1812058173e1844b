#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace mlc {

using Address = std::uintptr_t;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

// NOLINTNEXTLINE(performance-no-int-to-ptr)
inline void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }

// `alignment` is a power of two.
constexpr Address align_down(Address address, std::size_t alignment) {
    return address & ~(alignment - 1);
}
constexpr Address align_up(Address address, std::size_t alignment) {
    return align_down(address + alignment - 1, alignment);
}

// The addresses from `begin` up to, but not including, `end`.
struct Range {
    Address begin = 0;
    Address end = 0;

    static constexpr Range at(Address base, std::size_t length) { return {base, base + length}; }

    constexpr bool empty() const { return end <= begin; }
    constexpr std::size_t length() const { return end - begin; }
    constexpr bool contains(Address address) const { return address - begin < end - begin; }
    constexpr bool contains(Range other) const { return begin <= other.begin && other.end <= end; }
    constexpr bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
    constexpr Range clipped_to(Range other) const {
        return {std::max(begin, other.begin), std::min(end, other.end)};
    }

    friend constexpr bool operator==(Range, Range) = default;
};

}  // namespace mlc
