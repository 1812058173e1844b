// A mirror is a reservation of ours that stands for one of an exporter's. Chunks are mapped into it
// when they are first needed, and unmapped when their stamps end. Neither waits for the GPU.
#pragma once

#include "base/range.hpp"
#include "share/channel.hpp"

namespace mlc::share {

// ---- For mlc_share_open. The chunks under the range stay until it is closed, come what may.

Error open_chunks(LinkId link, const Token& token, Milliseconds limit, Address& address)
    MLC_EXCLUDES(lock);
void close_chunks(Range range) MLC_EXCLUDES(lock);

// ---- For transports, which take the mirror for one imported allocation.

// Maps one chunk, to show that this GPU can.
Error open_mirror(LinkId link, const Source& source, Milliseconds limit, Address& base)
    MLC_EXCLUDES(lock);

// False if no mirror is open there. Its chunks stay for the next open.
bool close_mirror(Address base) MLC_REQUIRES(lock);

bool is_in_mirror(Address address) MLC_REQUIRES(lock);

// Takes no lock.
bool has_open_mirrors();

// Before a copy. If the range begins in an open mirror, makes it show the exporter's chunks of now.
Error update_mirror(Range range, Milliseconds limit) MLC_EXCLUDES(lock);

// Unmaps the chunks that have ended, and frees the mirrors that are of no more use.
void release_ended_chunks() MLC_EXCLUDES(lock);

// Whether some thread is in the middle of that.
bool is_releasing_chunks() MLC_REQUIRES(lock);

}  // namespace mlc::share
