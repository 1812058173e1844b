// Follows the address space that the driver has mapped. The driver holds its own locks while it
// maps and unmaps, so nothing here asks it anything, and no free handler runs.
#pragma once

#include "base/range.hpp"
#include "base/state_lock.hpp"

namespace mlc::track {

// After the driver has mapped `range`.
void add_territory(Range range) MLC_EXCLUDES(state_lock);

// Before it unmaps `range`. Afterwards the kernel could give the range to another of the driver's
// threads, and this would erase that thread's gain.
void remove_territory(Range range) MLC_EXCLUDES(state_lock);

// Whatever was in `range` may have gone, but the range stays in the territory.
void distrust_records_in(Range range) MLC_EXCLUDES(state_lock);

// Gives the territory up if a range that the driver has handed out lies outside it.
void check_in_territory(Range range) MLC_EXCLUDES(state_lock);

}  // namespace mlc::track
