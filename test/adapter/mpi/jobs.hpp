// What the MPI test program can do. Each job throws tools::Failure if something is wrong.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "adapter/mpi/messenger.h"
#include "tools/check/driver.hpp"

namespace mlc::test {

// `only` is a way, "lasting" for those that end no context, or empty for all.
void deliver(const Messenger& mpi, bool before, std::string_view only);
void compare_check_addr(const Messenger& mpi);
void count_warm_queries(const Messenger& mpi);
void watch_sync_memops(const Messenger& mpi);
void churn(const Messenger& mpi);

using Bytes = std::vector<unsigned char>;

// Unlike that of a neighbouring seed at every byte.
Bytes make_payload(std::size_t length, std::size_t seed);

void write(const tools::Driver& cuda, tools::DevicePointer address, const Bytes& bytes,
           bool on_gpu);
Bytes read(const tools::Driver& cuda, tools::DevicePointer address, std::size_t length,
           bool on_gpu);

// For what tools::Driver does not have.
template <class... Arguments>
tools::Entry<Arguments...> find_entry(const char* name) {
    void* function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
    return {name, reinterpret_cast<tools::Result (*)(Arguments...)>(function)};
}

inline void expect(bool condition, const std::string& claim) {
    if (!condition) throw tools::Failure("expected that " + claim);
}

}  // namespace mlc::test
