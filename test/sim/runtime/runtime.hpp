// How the runtime reaches the driver: as the real one does, through dlopen and cuGetProcAddress and
// never through an import. It needs no C++ library, so that a C program can link it statically.
#pragma once

#include <atomic>
#include <cstdint>

#pragma GCC visibility push(default)
#include "../cuda_runtime.h"
#pragma GCC visibility pop

namespace mlc::sim::runtime {

enum class Default { kLegacy = 1, kPerThread = 2 };  // what a null stream means

template <size_t kSize>
struct Name {
    constexpr Name(const char (&literal)[kSize]) {  // NOLINT(google-explicit-constructor)
        for (size_t i = 0; i < kSize; ++i) text[i] = literal[i];
    }
    char text[kSize] = {};
};

// These give the driver's codes, which are the runtime's too.
int find_entry(const char* name, Default stream, void*& entry);
int enter();  // makes a context current, on first use and after a reset
int load_variables();

cudaError_t report(int result);  // keeps it for cudaGetLastError

// Returns from the calling function if the call fails.
#define SIM_RUNTIME_TRY(...)                                   \
    do {                                                       \
        if (const int failure = (__VA_ARGS__)) return failure; \
    } while (false)

// The arguments must have the widths that the entry takes.
template <Name kName, Default kDefault = Default::kLegacy, class... Arguments>
int driver(Arguments... arguments) {
    static constinit std::atomic<void*> known{nullptr};
    void* entry = known;
    if (!entry) {
        SIM_RUNTIME_TRY(find_entry(kName.text, kDefault, entry));
        known = entry;
    }
    return reinterpret_cast<int (*)(Arguments...)>(entry)(arguments...);
}

template <Name kName, Default kDefault = Default::kLegacy, class... Arguments>
cudaError_t forward(Arguments... arguments) {
    const int failure = enter();
    return report(failure ? failure : driver<kName, kDefault>(arguments...));
}

}  // namespace mlc::sim::runtime

// Defines a function and its variant for per-thread default streams. The result may name kDefault.
#define SIM_VARIANTS(function, suffix, parameters, ...)                                 \
    cudaError_t function parameters {                                                   \
        constexpr Default kDefault = Default::kLegacy;                                  \
        return __VA_ARGS__;                                                             \
    }                                                                                   \
    extern "C" [[gnu::visibility("default")]] cudaError_t function##suffix parameters { \
        constexpr Default kDefault = Default::kPerThread;                               \
        return __VA_ARGS__;                                                             \
    }
