// What the front knows of the program's datatypes.
#pragma once

#include <optional>

#include "layout/layout.hpp"
#include "mpi/abi.hpp"

namespace mlc::mpi {

// A copy stays good after MPI_Type_free.
struct Datatype {
    layout::Layout layout;  // of one element
    Count extent = 0;

    // Elements lie back to back from the buffer's address, so packing changes nothing.
    bool is_dense() const {
        return layout.is_contiguous() && layout.offset() == 0 &&
               static_cast<Count>(layout.size()) == extent;
    }
};

// Call these when the MPI has committed a datatype, or duplicated one.
void note_commit(Handle type);
void note_duplicate(Handle old_type, Handle new_type);

// False only if the type's data begins at the buffer's address. One load, and no call of the MPI.
inline bool may_be_displaced(Handle type);

// Flattens a type at its first use. Nothing for one that the MPI will refuse, because it is null or
// not committed, and when memory runs out. It calls no error handler. Any thread may call it.
std::optional<Datatype> datatype_of(Handle type);

// A committed type of the same size that is dense; abi.null_type if none can be made. It lasts at
// least as long as `type`, and the MPI keeps it for operations that are under way.
Handle dense_twin_of(Handle type);

}  // namespace mlc::mpi
