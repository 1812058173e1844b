// Device-side variables. Each is a library of its own, loaded from one line of PTX.

#include <pthread.h>

#include <cstdio>
#include <cstdlib>

#include "runtime.hpp"

namespace mlc::sim::runtime {
namespace {

struct Variable {
    const void* shadow;
    void** managed_address;
    const char* name;
    size_t size;
    void* library;
};

constexpr size_t kMostVariables = 256;

// Entries are only ever appended, and those below `loaded` no longer change.
constinit Variable variables[kMostVariables] = {};
constinit std::atomic<size_t> registered{0}, loaded{0};
constinit pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
constinit thread_local bool loading = false;  // a hook on the driver may call the runtime again

void add(const Variable& variable) {
    pthread_mutex_lock(&mutex);
    if (registered == kMostVariables) std::abort();
    variables[registered] = variable;
    ++registered;
    pthread_mutex_unlock(&mutex);
}

int load(Variable& variable) {
    char ptx[512];
    std::snprintf(ptx, sizeof ptx,
                  ".version 7.0\n.target sm_70\n.address_size 64\n"
                  ".visible .global %s.align 8 .b8 %s[%zu];\n",
                  variable.managed_address ? ".attribute(.managed) " : "", variable.name,
                  variable.size);
    SIM_RUNTIME_TRY(driver<"cuLibraryLoadData">(&variable.library, ptx, nullptr, nullptr, 0U,
                                                nullptr, nullptr, 0U));
    if (!variable.managed_address) return cudaSuccess;
    size_t size = 0;
    return driver<"cuLibraryGetManaged">(variable.managed_address, &size, variable.library,
                                         variable.name);
}

int find(const void* shadow, const Variable*& variable) {
    SIM_RUNTIME_TRY(enter());
    for (variable = variables; variable != variables + loaded; ++variable) {
        if (variable->shadow == shadow) return cudaSuccess;
    }
    return cudaErrorInvalidSymbol;
}

}  // namespace

int load_variables() {
    if (loaded == registered || loading) return cudaSuccess;
    int failure = cudaSuccess;
    loading = true;
    pthread_mutex_lock(&mutex);
    while (loaded != registered && !failure) {
        failure = load(variables[loaded]);
        if (!failure) ++loaded;
    }
    pthread_mutex_unlock(&mutex);
    loading = false;
    return failure;
}

}  // namespace mlc::sim::runtime

using namespace mlc::sim::runtime;  // NOLINT(google-build-using-namespace)

void mlc_sim_register_variable(const void* shadow, const char* name, size_t size) {
    add({shadow, nullptr, name, size, nullptr});
}

void mlc_sim_register_managed_variable(void** shadow, const char* name, size_t size) {
    add({shadow, shadow, name, size, nullptr});
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
    const Variable* variable = nullptr;
    if (const int failure = find(symbol, variable)) return report(failure);
    size_t size = 0;
    return report(driver<"cuLibraryGetGlobal">(pointer, &size, variable->library, variable->name));
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
    const Variable* variable = nullptr;
    if (const int failure = find(symbol, variable)) return report(failure);
    if (!size) return report(cudaErrorInvalidValue);
    *size = variable->size;
    return cudaSuccess;
}
