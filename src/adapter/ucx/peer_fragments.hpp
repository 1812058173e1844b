// UCX maps and pins as much of a peer's host fragment as a message needs. For a longer message it
// drops that mapping, and unpinning waits for all of the context's work. Messages that hop leave
// the fragments shorter than stock would, and a kernel may be waiting for the longer message. So
// the old mapping stays until UCX drops another in an idle context.
#pragma once

namespace mlc::adapter::ucx {

// For the UCX that the MPI has loaded. May be repeated.
void put_off_unpinning_fragments();

}  // namespace mlc::adapter::ucx
