// A stamp names one thing that a process shares, for as long as that thing lives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace mlc::share {

using Stamp = std::uint64_t;

constexpr bool is_stamp(std::uint64_t word) { return word != 0 && word % 2 == 0; }

// Not to be guessed, and not repeated.
Stamp random_stamp();

// The same for the same bytes, in every process.
Stamp stamp_of(std::span<const std::byte> bytes, Stamp so_far = 0);

template <class Plain>
Stamp stamp_of_object(const Plain& object, Stamp so_far = 0) {
    return stamp_of(std::as_bytes(std::span(&object, 1)), so_far);
}

}  // namespace mlc::share
