// The functions of the MPI that the front calls for itself. They are the profiling names, so no
// other tool sees these calls. Where the front has a hook, a call here leads past it.
#pragma once

#include <atomic>

#include "mpi/abi.hpp"

// X(name without PMPI_, parameter types...). All return an error code. A Handle* must point to
// zero before the call, since MPICH writes only half of it.
// clang-format off
#define MLC_MPI_FUNCTIONS(X) \
    /* Datatypes */ \
    X(Type_commit, Handle*) \
    X(Type_free, Handle*) \
    X(Type_size_x, Handle, Count*) \
    /* Communicators */ \
    X(Comm_rank, Handle, int*)
// clang-format on

namespace mlc::mpi {

template <class... Parameters>
struct Function {
    int operator()(Parameters... arguments) const {
        return reinterpret_cast<int (*)(Parameters...)>(address.load(std::memory_order_relaxed))(
            arguments...);
    }
    explicit operator bool() const { return address.load(std::memory_order_relaxed) != nullptr; }

    std::atomic<void*> address{};  // null if this MPI lacks it
};

struct Functions {
#define MLC_DECLARE(name, ...) Function<__VA_ARGS__> name;
    MLC_MPI_FUNCTIONS(MLC_DECLARE)
#undef MLC_DECLARE
};

extern constinit Functions pmpi;

}  // namespace mlc::mpi
