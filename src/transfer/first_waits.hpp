// UCX waits for all of a context's work twice as it first meets GPU memory: it sets SYNC_MEMOPS on
// the context, and frees a byte that it allocated as a probe. Routing changes the call in which
// that happens, and a kernel may be waiting for that call. So here both waits have an end.
#pragma once

#include "base/range.hpp"
#include "transfer/gpu.hpp"

namespace mlc::transfer {

// Whether UCX's call to give the thread's context these flags is to be left out.
bool skips_context_flags(unsigned flags);

// Whether its free of this allocation is. The byte then stays for good.
bool skips_free(Address base);

// Sets SYNC_MEMOPS on the context, as UCX would, unless that is left out likewise.
void make_context_synchronous(Gpu& gpu);

// Whether the last of these waits ran out, so that a context may lack the flag.
bool has_skipped_wait();

}  // namespace mlc::transfer
