#pragma once

#include <atomic>
#include <cinttypes>
#include <cstdio>

namespace mlc::soak {

inline std::atomic<std::uint64_t> wrong_answers{0};

// Counts a broken promise, and prints the first few.
inline void expect(bool kept, const char* promise, std::uint64_t address) {
    constexpr std::uint64_t kMostPrinted = 20;
    if (!kept && wrong_answers++ < kMostPrinted) {
        std::printf("wrong at %#" PRIx64 ", expected: %s\n", address, promise);
    }
}

}  // namespace mlc::soak
