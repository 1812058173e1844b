// Tells the report of MPI_Abort.
#include <cstdint>
#include <cstdlib>

#include "hook/interpose/symbols.hpp"
#include "memlocus.h"
#include "report/deaths.hpp"

namespace mlc::adapter {
namespace {

// A pointer in Open MPI and an int in MPICH. Either arrives in one register.
using Communicator = std::uintptr_t;

// The MPI ends the process with _exit, or has its launcher kill it.
int abort_through(void* original, Communicator communicator, int code) {
    report::report_mpi_abort();
    if (original == nullptr) std::_Exit(code);
    return reinterpret_cast<int (*)(Communicator, int)>(original)(communicator, code);
}

}  // namespace

extern "C" MLC_API int MPI_Abort(Communicator communicator, int code) {
    return abort_through(hook::original_for("MPI_Abort", __builtin_return_address(0)), communicator,
                         code);
}

// Fortran's bindings and profilers call this one.
extern "C" MLC_API int PMPI_Abort(Communicator communicator, int code) {
    return abort_through(hook::original_for("PMPI_Abort", __builtin_return_address(0)),
                         communicator, code);
}

}  // namespace mlc::adapter
