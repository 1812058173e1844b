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
    X(Type_create_hindexed, int, const int*, const Count*, Handle, Handle*) \
    X(Type_create_keyval, CopyAttribute, DeleteAttribute, int*, void*) \
    X(Type_create_struct, int, const int*, const Count*, const void*, Handle*) \
    X(Type_dup, Handle, Handle*) \
    X(Type_free, Handle*) \
    X(Type_get_contents, Handle, int, int, int, int*, Count*, void*) \
    X(Type_get_contents_c, Handle, Count, Count, Count, Count, int*, Count*, Count*, void*) \
    X(Type_get_envelope, Handle, int*, int*, int*, int*) \
    X(Type_get_envelope_c, Handle, Count*, Count*, Count*, Count*, int*) \
    X(Type_get_extent_x, Handle, Count*, Count*) \
    X(Type_get_name, Handle, char*, int*) \
    X(Type_get_true_extent_x, Handle, Count*, Count*) \
    X(Type_set_attr, Handle, int, void*) \
    X(Type_size_x, Handle, Count*) \
    X(File_get_view, Handle, Count*, Handle*, Handle*, char*) \
    X(Pack_external_size, const char*, Count, Handle, Count*) \
    /* The MPI's life */ \
    X(Init, int*, char***) \
    X(Init_thread, int*, char***, int, int*) \
    X(Finalize) \
    X(Finalized, int*) \
    X(Session_init, Handle, Handle, void*) \
    X(Session_finalize, void*) \
    /* Communicators */ \
    X(Comm_create_keyval, CopyAttribute, DeleteAttribute, int*, void*) \
    X(Comm_disconnect, void*) \
    X(Comm_free, void*) \
    X(Comm_free_keyval, int*) \
    X(Comm_get_attr, Handle, int, void*, int*) \
    X(Comm_group, Handle, Handle*) \
    X(Comm_rank, Handle, int*) \
    X(Comm_remote_size, Handle, int*) \
    X(Comm_set_attr, Handle, int, void*) \
    X(Comm_size, Handle, int*) \
    X(Comm_test_inter, Handle, int*) \
    X(Group_free, Handle*) \
    X(Group_translate_ranks, Handle, int, const int*, Handle, int*) \
    X(Allgather, const void*, int, Handle, void*, int, Handle, Handle) \
    /* Topologies */ \
    X(Cart_shift, Handle, int, int, int*, int*) \
    X(Cartdim_get, Handle, int*) \
    X(Dist_graph_neighbors, Handle, int, int*, int*, int, int*, int*) \
    X(Dist_graph_neighbors_count, Handle, int*, int*, int*) \
    X(Graph_neighbors, Handle, int, int, int*) \
    X(Graph_neighbors_count, Handle, int, int*) \
    X(Topo_test, Handle, int*) \
    /* Requests */ \
    X(Cancel, void*) \
    X(Grequest_complete, Handle) \
    X(Grequest_start, int (*)(void*, void*), int (*)(void*), int (*)(void*, int), void*, Handle*) \
    X(Request_free, void*) \
    X(Request_get_status, Handle, int*, void*) \
    X(Request_get_status_all, int, void*, int*, void*) \
    X(Request_get_status_any, int, void*, int*, int*, void*) \
    X(Request_get_status_some, int, void*, int*, int*, void*) \
    X(Start, void*) \
    X(Startall, int, void*) \
    X(Test, void*, int*, void*) \
    X(Testall, int, void*, int*, void*) \
    X(Testany, int, void*, int*, int*, void*) \
    X(Testsome, int, void*, int*, int*, void*) \
    X(Wait, void*, void*) \
    X(Waitall, int, void*, void*) \
    X(Waitany, int, void*, int*, void*) \
    X(Waitsome, int, void*, int*, int*, void*) \
    /* Statuses */ \
    X(Get_elements_x, const void*, Handle, Count*) \
    X(Status_set_elements_x, void*, Handle, Count) \
    X(Test_cancelled, const void*, int*) \
    /* Other ways to hear from a peer */ \
    X(Barrier, Handle) \
    X(Improbe, int, int, Handle, int*, void*, void*) \
    X(Iprobe, int, int, Handle, int*, void*) \
    X(Mprobe, int, int, Handle, void*, void*) \
    X(Probe, int, int, Handle, void*) \
    X(Win_test, Handle, int*) \
    X(Win_wait, Handle) \
    /* Errors */ \
    X(Add_error_code, int, int*) \
    X(Add_error_string, int, const char*) \
    X(Comm_call_errhandler, Handle, int) \
    X(Error_class, int, int*) \
    X(File_call_errhandler, Handle, int) \
    X(Win_call_errhandler, Handle, int)
// clang-format on

namespace mlc::mpi {

using CopyAttribute = int (*)(Word object, int key, void* state, void* value, void* copy,
                              int* keep);
using DeleteAttribute = int (*)(Word object, int key, void* value, void* state);

inline int never_copy(Word /*object*/, int /*key*/, void* /*state*/, void* /*value*/,
                      void* /*copy*/, int* keep) {
    *keep = 0;
    return kSuccess;
}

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
