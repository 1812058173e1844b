// How regions are announced, and how they expire.
#pragma once

#include "cache/records.hpp"
#include "cache/regions.hpp"
#include "event/subscriptions.hpp"

namespace mlc::cuda {

// Both release the lock while handlers run.
void announce_begin(cache::Region& region, event::Audience audience, std::uint32_t flags)
    MLC_REQUIRES(state_lock);
// Of a region that is still linked. It is destroyed afterwards, if it is deregistered by then.
void end_region(cache::Region& region) MLC_REQUIRES(state_lock);

// The memory of this record has gone, and the regions over it go too. They are silenced at once,
// and announced by the function below, when the caller can let handlers run.
void expire_regions_over(const cache::Record& record) MLC_REQUIRES(state_lock);
void announce_expired_regions() MLC_EXCLUDES(state_lock);

}  // namespace mlc::cuda
