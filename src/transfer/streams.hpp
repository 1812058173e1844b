// The program's non-blocking streams. Asking each is the only way to see that a context is idle
// without waiting for a turn.
#pragma once

#include "cuda/abi.hpp"
#include "transfer/gpu.hpp"

namespace mlc::transfer {

// Call the first after a stream has been made in the current context, and the second before its
// end.
void note_new_stream(cuda::Stream stream);
void note_stream_end(cuda::Stream stream);

// Whether those and the blocking ones have no work. False if that cannot be seen.
bool are_programs_streams_idle(Gpu& gpu);

}  // namespace mlc::transfer
