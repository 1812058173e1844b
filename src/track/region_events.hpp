// How regions are announced, and how they expire.
#pragma once

#include "cache/regions.hpp"
#include "track/in_flight.hpp"
#include "track/pending_event.hpp"

namespace mlc::track {

void prepare_region_begin(cache::Region& region, event::Audience audience, std::uint32_t flags,
                          PendingEvent& event) MLC_REQUIRES(state_lock);

// Takes a region out of the map. It stays valid until announce_region_end has been called, which
// destroys it if it has been deregistered by then.
void unlink_region(cache::Region& region) MLC_REQUIRES(state_lock);
void announce_region_end(cache::Region& region) MLC_EXCLUDES(state_lock);

// The CUDA memory in `range` has gone. The regions over it are unlinked, and `call` announces them.
void expire_regions_over(Range range, Call& call) MLC_REQUIRES(state_lock);

}  // namespace mlc::track
