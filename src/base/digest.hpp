#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace mlc {

// The finaliser of SplitMix64: every bit of the input affects every bit of the output.
constexpr std::uint64_t mix_bits(std::uint64_t word) {
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

// The same for the same bytes, in every process.
inline std::uint64_t digest(std::span<const std::byte> bytes, std::uint64_t so_far = 0) {
    std::uint64_t hash = mix_bits(so_far + bytes.size());
    for (std::size_t done = 0; done < bytes.size(); done += sizeof hash) {
        std::uint64_t word = 0;
        std::memcpy(&word, &bytes[done], std::min(sizeof word, bytes.size() - done));
        hash = mix_bits(hash ^ word) + 1;
    }
    return hash;
}

inline std::uint64_t digest(std::string_view text, std::uint64_t so_far = 0) {
    return digest(std::as_bytes(std::span(text)), so_far);
}

}  // namespace mlc
