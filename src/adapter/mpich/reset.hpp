// MPI_Finalize releases what MPICH keeps in a context, and aborts or crashes if the program has
// reset the device since. Here, releasing what went with its context succeeds.
#pragma once

#include "adapter/mpich/captures.hpp"

namespace mlc::adapter::mpich {

template <hook::Forward<Release> Calls::*kOriginal>
Result release(void* memory) {
    return memory != nullptr && mlc_kind(memory) == MLC_KIND_HOST
               ? kSuccess
               : call_relaxed(call.*kOriginal, memory);
}

// For each GPU buffer that MPICH meets. Warns once, if its streams have gone.
void warn_if_reset();

Result create_stream(cuda::Stream* stream, unsigned flags);
Result destroy_stream(cuda::Stream stream);

}  // namespace mlc::adapter::mpich
