// What nvcc would make of variables.cu, for the simulated runtime.
#include <cuda_runtime.h>

#include "cuda/ways/variables.hpp"
#include "sim/control.h"
#include "tools/check/driver.hpp"

namespace mlc::test {
namespace {

char named;
char unnamed;
void* managed;

__attribute__((constructor)) void register_variables() {
    mlc_sim_register_variable(&named, "named", kVariableLength);
    mlc_sim_register_variable(&unnamed, "unnamed", kVariableLength);
    mlc_sim_register_managed_variable(&managed, "managed", kVariableLength);
}

void load_variables() { tools::require("cudaDeviceSynchronize", cudaDeviceSynchronize()); }

}  // namespace

const void* device_symbol() { return &named; }

void* address_from_kernel() {
    load_variables();
    void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return MLC_SIM_FIND(driver, mlc_sim_variable_address)("unnamed");
}

void* managed_variable() {
    load_variables();
    return managed;
}

}  // namespace mlc::test
