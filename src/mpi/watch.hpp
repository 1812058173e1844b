// Tells reports and profilers of the program's calls. While none wants to hear, a call pays one
// load.
#pragma once

#include "base/function_ref.hpp"
#include "mpi/call.hpp"
#include "report/span.hpp"

namespace mlc::mpi {

inline bool is_watching() { return report::is_watching.load(); }

// The requests that a call takes.
struct Requests {
    const void* handles = nullptr;
    int count = 0;
    bool are_started = false;  // or else awaited
};

// `caller` is the return address of the MPI's function, and `serve` makes the call.
int watch(const Call& call, const void* caller, int (*serve)(Call));
int watch(const char* name, const void* caller, Requests requests, FunctionRef<int()> serve);

// Before MPI_Request_free.
void watch_free(const void* request);

// For a call without buffers. Only a hook itself, or what is inlined there, may use it.
template <class Serve>
[[gnu::always_inline]] inline int watched(const char* name, Serve serve, Requests requests = {}) {
    if (!is_watching()) [[likely]]
        return serve();
    return watch(name, __builtin_return_address(0), requests, Serve(serve));
}

}  // namespace mlc::mpi
