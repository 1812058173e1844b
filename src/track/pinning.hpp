// Host memory that MLC_REGION_PIN has pinned. It stays pinned until the last region that asked for
// that has gone, whichever of them made the driver's call.
#pragma once

#include "base/range.hpp"
#include "base/state_lock.hpp"
#include "memlocus.h"

namespace mlc::track {

// Pins host memory, and marks its record as pinned by us. The caller holds a PinTurn from before it
// finds the memory unpinned until it has linked its region.
mlc_status_t pin(Range range) MLC_EXCLUDES(state_lock);

// Unpins what we pinned in `range`, unless a region still asks for it.
void release_pins(Range range) MLC_EXCLUDES(state_lock);

}  // namespace mlc::track
