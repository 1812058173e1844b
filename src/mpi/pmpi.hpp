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
    X(Type_contiguous, int, Handle, Handle*) \
    X(Type_create_keyval, CopyAttribute, DeleteAttribute, int*, void*) \
    X(Type_create_struct, int, const int*, const Count*, const void*, Handle*) \
    X(Type_free, Handle*) \
    X(Type_get_contents, Handle, int, int, int, int*, Count*, void*) \
    X(Type_get_contents_c, Handle, Count, Count, Count, Count, int*, Count*, Count*, void*) \
    X(Type_get_envelope, Handle, int*, int*, int*, int*) \
    X(Type_get_envelope_c, Handle, Count*, Count*, Count*, Count*, int*) \
    X(Type_get_extent_x, Handle, Count*, Count*) \
    X(Type_get_true_extent_x, Handle, Count*, Count*) \
    X(Type_set_attr, Handle, int, void*) \
    X(Type_size_x, Handle, Count*) \
    /* The MPI's life */ \
    X(Finalized, int*) \
    /* Communicators */ \
    X(Comm_rank, Handle, int*)
// clang-format on

namespace mlc::mpi {

using CopyAttribute = int (*)(Word object, int key, void* state, void* value, void* copy,
                              int* keep);
using DeleteAttribute = int (*)(Word object, int key, void* value, void* state);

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

    // Up to version 5, what lies beneath Open MPI's Type_get_contents. It copies no type.
    Function<Handle, int, int*, int*, int*, Count*, int*, void*, int*> ompi_datatype_get_args;
};

extern constinit Functions pmpi;

// Fills `pmpi`, without calling the MPI.
void bind_functions(FindSymbol find);

}  // namespace mlc::mpi
