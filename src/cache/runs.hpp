// Runs of equal Shared values, written and scanned sixteen bytes at a time. A CUDA pool reserves
// over 100 GiB, and its two ends would otherwise take longer than the driver does.
//
// An aligned vector access does not tear its elements, so each is still seen old or new.
// ThreadSanitizer does not know that, and is not shown these accesses.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>

#include "base/range.hpp"
#include "base/shared.hpp"

namespace mlc::cache {
namespace runs {

using Vector [[gnu::vector_size(16), gnu::may_alias]] = std::uint64_t;
constexpr std::size_t kStride = 4;  // vectors in each round of a loop

template <class T>
Vector repeated(T value) {
    std::uint64_t word = 0;
    std::memcpy(&word, &value, sizeof value);
    for (std::size_t bits = 8 * sizeof value; bits < 64; bits *= 2) word |= word << bits;
    return Vector{word, word};
}

template <class T>
bool starts_a_round(std::span<T> rest) {
    return address_of(rest.data()) % sizeof(Vector) == 0 &&
           rest.size_bytes() >= kStride * sizeof(Vector);
}

// Gives vector accesses the order that those of a Shared have. GCC refuses a fence under
// ThreadSanitizer.
inline void order_accesses() {
#ifdef __SANITIZE_THREAD__
    std::atomic_signal_fence(std::memory_order_acq_rel);
#else
    std::atomic_thread_fence(std::memory_order_acq_rel);
#endif
}

// At least a vector's worth. A byte cannot tear, so these stores need no alignment, and the last
// may overlap the one before.
[[gnu::no_sanitize_thread]] inline void store_bytes(std::byte* to, std::size_t bytes,
                                                    Vector value) {
    using Unaligned [[gnu::vector_size(16), gnu::may_alias, gnu::aligned(1)]] = std::uint64_t;
    std::byte* const last = to + bytes - sizeof(Vector);
    for (; to < last; to += sizeof(Vector)) *reinterpret_cast<volatile Unaligned*>(to) = value;
    *reinterpret_cast<volatile Unaligned*>(last) = value;
}

// Both go through whole rounds, and return the number of bytes in those that they have passed.
[[gnu::no_sanitize_thread]] inline std::size_t store(volatile Vector* to, std::size_t bytes,
                                                     Vector value) {
    const std::size_t count = bytes / sizeof(Vector) / kStride * kStride;
    for (std::size_t i = 0; i < count; i += kStride) {
#pragma GCC unroll 4
        for (std::size_t j = 0; j < kStride; ++j) to[i + j] = value;
    }
    return count * sizeof(Vector);
}

[[gnu::no_sanitize_thread]] inline std::size_t skip(const volatile Vector* from, std::size_t bytes,
                                                    Vector value) {
    std::size_t i = 0;
    for (; (i + kStride) * sizeof(Vector) <= bytes; i += kStride) {
        const Vector differing = (from[i] ^ value) | (from[i + 1] ^ value) | (from[i + 2] ^ value) |
                                 (from[i + 3] ^ value);
        if ((differing[0] | differing[1]) != 0) break;
    }
    return i * sizeof(Vector);
}

}  // namespace runs

// As if by a store to each, in no particular order.
template <class T>
void store_run(std::span<Shared<T>> rest, T value) {
    if constexpr (sizeof(T) == 1) {
        if (rest.size() < sizeof(runs::Vector)) {
            for (Shared<T>& each : rest) each.store(value);
            return;
        }
        runs::order_accesses();
        return runs::store_bytes(reinterpret_cast<std::byte*>(rest.data()), rest.size(),
                                 runs::repeated(value));
    }
    while (!rest.empty()) {
        std::size_t stored = 1;
        if (runs::starts_a_round(rest)) {
            runs::order_accesses();
            stored = runs::store(reinterpret_cast<runs::Vector*>(rest.data()), rest.size_bytes(),
                                 runs::repeated(value)) /
                     sizeof(T);
        } else {
            rest.front().store(value);
        }
        rest = rest.subspan(stored);
    }
}

// How many values at the start of `all` are equal to `value`.
template <class T>
std::size_t run_length(std::span<const Shared<T>> all, T value) {
    std::size_t length = 0;
    while (length < all.size() && all[length].load() == value) {
        const auto rest = all.subspan(++length);
        if (!runs::starts_a_round(rest)) continue;
        length += runs::skip(reinterpret_cast<const runs::Vector*>(rest.data()), rest.size_bytes(),
                             runs::repeated(value)) /
                  sizeof(T);
        runs::order_accesses();
    }
    return length;
}

}  // namespace mlc::cache
