// Open MPI copies GPU buffers on blocking streams, so its copies follow whatever the program has
// queued on the legacy default stream. Programs lean on that.
#pragma once

#include "base/private.hpp"

namespace mlc::stream {

// Whether such a copy would have to wait, in the current context; true if that cannot be told. It
// takes about a microsecond, and disturbs no capture.
MLC_PRIVATE bool is_default_stream_busy();

}  // namespace mlc::stream
