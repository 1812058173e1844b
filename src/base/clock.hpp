#pragma once

#include <cstdint>
#include <ctime>

namespace mlc {

// Monotonic. std::chrono's clocks are in libstdc++, which the libraries do not link.
inline std::int64_t nanoseconds_now() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

}  // namespace mlc
