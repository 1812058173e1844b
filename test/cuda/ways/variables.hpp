// The program's own device-side variables: real ones under nvcc, else the simulation's.
#pragma once

#include <cstddef>

namespace mlc::test {

constexpr std::size_t kVariableLength = 100008;

const void* device_symbol();  // what cudaGetSymbolAddress takes
void* address_from_kernel();  // of a second __device__ variable, which no call ever names
void* managed_variable();

}  // namespace mlc::test
