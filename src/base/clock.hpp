#pragma once

#include <cstdint>
#include <ctime>

namespace mlc {

// std::chrono's clocks are in libstdc++, which the libraries do not link.
inline std::int64_t nanoseconds_now(clockid_t clock = CLOCK_MONOTONIC) {
    timespec now{};
    clock_gettime(clock, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

}  // namespace mlc
