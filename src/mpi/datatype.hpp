// What the front knows of the program's datatypes.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "base/hash.hpp"
#include "base/shared.hpp"
#include "layout/layout.hpp"
#include "mpi/abi.hpp"

namespace mlc::mpi {

// A copy stays good after MPI_Type_free.
struct Datatype {
    layout::Layout layout;  // of one element, with a level free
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

// Call it before the program frees one.
void note_free(Handle type);

// Call it before MPI_Finalize or MPI_Session_finalize, and again afterwards. It gives up what may
// not outlast them. Types of other sessions stay known.
void note_finalize();

// Types are known by the bucket that their handle falls in. Only its lower half counts, so the
// hooks can pass an argument as it came.
constexpr unsigned kTypeBucketBits = 14;
inline std::size_t bucket_of_type(Handle type) {
    return (static_cast<std::uint32_t>(type) * kGoldenRatio) >> (64 - kTypeBucketBits);
}
MLC_HIDDEN extern constinit std::array<std::atomic<unsigned>, 1U << kTypeBucketBits>
    displaced_types;

// False only if the type's data begins at the buffer's address, and has no gaps that might lead to
// another allocation. One load, and no call of the MPI.
inline bool may_be_displaced(Handle type) {
    return displaced_types[bucket_of_type(type)].load(std::memory_order_relaxed) != 0;
}

// Flattens a type at its first use. Nothing for one that the MPI will refuse, because it is null or
// not committed; for one past Layout::kMostBlocks; and when memory runs out.
// It calls no error handler. Any thread may call it.
std::optional<Datatype> datatype_of(Handle type);

// The size of a predefined type that has no gaps, and 0 for any other.
std::uint64_t plain_size_of(Handle type);

// A committed type of the same size that is dense; abi.null_type if none can be made. It lasts at
// least as long as `type`, and the MPI keeps it for operations that are under way.
// Give it to neither MPI_Pack nor a buffered send: MPICH 4.0 cuts contiguous derived types short
// there.
Handle dense_twin_of(Handle type);

// The same elements, in a buffer whose address is so much higher that their data begins there. It
// lasts until the program frees `type`. Nothing if they begin there already.
struct Rebased {
    Handle type;
    Count shift;
};
std::optional<Rebased> rebased_twin_of(Handle type);

}  // namespace mlc::mpi
