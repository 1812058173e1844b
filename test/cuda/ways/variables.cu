#include "cuda/ways/variables.hpp"

#include "tools/check/driver.hpp"

namespace mlc::test {

__device__ char named[kVariableLength];
__device__ char unnamed[kVariableLength];
__managed__ char managed[kVariableLength];
__managed__ void* taken;

__global__ void take_address() { taken = unnamed; }

const void* device_symbol() { return named; }

void* address_from_kernel() {
    take_address<<<1, 1>>>();
    tools::require("a kernel launch", cudaGetLastError());
    tools::require("cudaDeviceSynchronize", cudaDeviceSynchronize());
    return taken;
}

void* managed_variable() { return managed; }

}  // namespace mlc::test
