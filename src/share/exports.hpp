// What this process has exported. Each allocation and chunk is on the board from its first export
// to its free event, which comes before the driver takes it back.
#pragma once

#include "base/range.hpp"
#include "share/channel.hpp"
#include "share/token.hpp"

namespace mlc::share {

Error export_range(Range range, Token& token) MLC_EXCLUDES(lock);

// For a token of this process's own.
Error check_own_export(const ExportedMemory& memory) MLC_EXCLUDES(lock);

// For the thread.
void serve_fetch(const Request& request) MLC_EXCLUDES(lock);

}  // namespace mlc::share
