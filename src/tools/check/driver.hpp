// The CUDA driver as an application sees it: a table of entries that throw when they fail.
#pragma once

#include <stdexcept>
#include <string>

#include "cuda/functions.hpp"

namespace mlc::tools {

using namespace cuda;  // NOLINT(google-build-using-namespace): the ABI's types and constants

// A call that should have worked did not.
struct Failure : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// This driver, device or machine does not offer what was asked for.
struct Unsupported : Failure {
    using Failure::Failure;
};

// Throws unless `result`, which `call` returned, is success. The runtime shares these codes.
void require(const char* call, Result result);

template <class... Arguments>
struct Entry {
    const char* name;
    Result (*function)(Arguments...) = nullptr;

    void operator()(Arguments... arguments) const { require(name, attempt(arguments...)); }

    // For an optional feature, which drivers refuse with all manner of codes.
    void if_supported(Arguments... arguments) const {
        try {
            (*this)(arguments...);
        } catch (const Failure& failure) {
            throw Unsupported(failure.what());
        }
    }

    Result attempt(Arguments... arguments) const {
        return function ? function(arguments...) : kNotSupported;
    }
};

struct Driver {
#define MLC_MEMBER(name, member, ...) Entry<__VA_ARGS__> name{#name};
    MLC_DRIVER_FUNCTIONS(MLC_MEMBER)
#undef MLC_MEMBER
};

// Opens libcuda.so.1 for good, without initialising it. Throws Unsupported if there is none.
Driver open_driver();

// NOLINTNEXTLINE(performance-no-int-to-ptr)
inline void* as_pointer(DevicePointer address) { return reinterpret_cast<void*>(address); }

// The driver takes a file descriptor in a parameter of pointer type.
inline void* as_shareable_handle(int fd) { return as_pointer(fd); }

inline DevicePointer as_address(const void* pointer) {
    return reinterpret_cast<DevicePointer>(pointer);
}

}  // namespace mlc::tools
