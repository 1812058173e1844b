#include "mpi/pmpi.hpp"

namespace mlc::mpi {

constinit Functions pmpi;

void bind_functions(FindSymbol find) {
    const auto bind = [find](std::atomic<void*>& address, const char* name) {
        address.store(const_cast<void*>(find(name)), std::memory_order_relaxed);
    };
#define MLC_BIND(name, ...) bind(pmpi.name.address, "PMPI_" #name);
    MLC_MPI_FUNCTIONS(MLC_BIND)
#undef MLC_BIND

    // Its parameters changed when large counts came.
    if (!pmpi.Type_get_contents_c) {
        bind(pmpi.ompi_datatype_get_args.address, "ompi_datatype_get_args");
    }
}

}  // namespace mlc::mpi
