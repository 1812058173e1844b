// What the fuzz targets share. Each is linked with libFuzzer by test/fuzz/run, and with replay.cpp
// by make.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace mlc::fuzz {

inline void require(bool holds, const char* property) {
    if (holds) return;
    std::fprintf(stderr, "it is not so that %s\n", property);
    std::abort();
}

}  // namespace mlc::fuzz
