// What a library with kernels of its own needs in order to load. No kernel can run here.

#include <cstdio>
#include <cstdlib>

#include "runtime.hpp"

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier, cert-dcl*)
#pragma GCC visibility push(default)
extern "C" {

void** __cudaRegisterFatBinary(void*) {
    static constinit void* handle = nullptr;
    return &handle;
}

void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterFunction(void**) {}
char __cudaInitModule(void**) { return 1; }
cudaError_t __cudaPopCallConfiguration() { return cudaSuccess; }

// Callers ignore an error from this, and would go on with wrong data.
cudaError_t cudaLaunchKernel() {
    std::fputs("simulated runtime: a kernel cannot be launched\n", stderr);
    std::abort();
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier, cert-dcl*)
