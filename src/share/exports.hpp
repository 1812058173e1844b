// What this process has exported. Each allocation and chunk is on the board from its first export
// to its free event, which comes before the driver takes it back.
#pragma once

#include "base/range.hpp"
#include "share/channel.hpp"

namespace mlc::share {

Error export_range(Range range, Token& token) MLC_EXCLUDES(lock);

// For a token of this process's own.
Error check_own_token(const Token& token) MLC_EXCLUDES(lock);

// Exports a whole reservation: whatever chunks it has, now or later, until `end_reservation`. The
// caller chooses the stamp, and may call again with it. `inside` is in a chunk that is mapped now.
Error export_reservation(Range reservation, Stamp stamp, Address inside, Source& source)
    MLC_EXCLUDES(lock);
void end_reservation(Address base, Stamp stamp) MLC_EXCLUDES(lock);

// For the thread.
void serve_fetch(const Request& request) MLC_EXCLUDES(lock);

}  // namespace mlc::share
