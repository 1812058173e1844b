// Blocks that memlocus cuts from a slab in the driver's place.
//
// A block has no record. The allocation that the driver and legacy IPC know is its slab, so that is
// what a query must describe. A block's events carry its own range, with the slab's description and
// MLC_ORIGIN_POOL.
#pragma once

#include "base/range.hpp"
#include "base/state_lock.hpp"
#include "memlocus.h"

namespace mlc::track {

// For the description in an event. The driver's own pools never offer legacy IPC.
inline bool is_block(const mlc_info_t& info) {
    return info.origin == MLC_ORIGIN_POOL && (info.capabilities & MLC_CAP_LEGACY_IPC) != 0;
}

void announce_block(Range block) MLC_EXCLUDES(state_lock);

// The regions over it expire. Call it before the block can be given out again.
void announce_block_free(Range block) MLC_EXCLUDES(state_lock);

}  // namespace mlc::track
