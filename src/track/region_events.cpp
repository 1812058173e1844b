#include "track/region_events.hpp"

namespace mlc::cuda {
namespace {

using cache::Region;
using cache::regions;

constinit Shared<Region*> first_expired;
constinit Region* last_expired MLC_GUARDED_BY(state_lock) = nullptr;

void announce(const Region& region, mlc_event_type_t type, event::Audience audience,
              std::uint32_t flags) MLC_REQUIRES(state_lock) {
    if (!audience) return;
    const Range range = region.range();
    // An expired region's backing has gone, and another may have come.
    const cache::Record* backing = region.expired ? nullptr : cache::records.at(range.begin);
    mlc_info_t info =
        (backing != nullptr ? backing->allocation() : cache::Allocation{.kind = region.kind()})
            .to_info(range.begin);
    region.describe_in(info);
    state_lock.unlock();
    event::raise(audience, {type, flags, range, &info});
    state_lock.lock();
}

// The audience is chosen now: whoever subscribes before the announcement will not find the region.
void unlink(Region& region) MLC_REQUIRES(state_lock) {
    regions.unlink(region);
    const event::Audience audience =
        event::audience_for_end(MLC_EVENT_REGION_END, MLC_EVENT_REGION_BEGIN, region.told);
    region.told = audience.members;
    region.newest_subscription.store(audience.newest);
    region.ending = true;
}

void announce_end(Region& region) MLC_REQUIRES(state_lock) {
    announce(region, MLC_EVENT_REGION_END, {region.told, region.newest_subscription.load()}, 0);
    region.ending = false;
    if (region.deregistered) cache::Regions::destroy(region);
}

void expire(Region& region) MLC_REQUIRES(state_lock) {
    unlink(region);
    region.expired = true;
    region.next_expired = nullptr;
    if (first_expired.load() == nullptr) {
        first_expired.store(&region);
    } else {
        last_expired->next_expired = &region;
    }
    last_expired = &region;
}

}  // namespace

void announce_begin(Region& region, event::Audience audience, std::uint32_t flags) {
    region.told |= audience.members;
    announce(region, MLC_EVENT_REGION_BEGIN, audience, flags);
}

void end_region(Region& region) {
    unlink(region);
    announce_end(region);
}

void expire_regions_over(const cache::Record& record) {
    for (Range rest = record.range(); Region* region = regions.next_innermost(rest);) {
        // Host memory outlives being pinned.
        for (; region != nullptr; region = region->parent()) {
            if (region->kind() != MLC_KIND_HOST) expire(*region);
        }
    }
}

void announce_expired_regions() {
    if (first_expired.load() == nullptr) return;
    const Lock lock(state_lock);
    while (Region* region = first_expired.load()) {
        first_expired.store(region->next_expired);
        announce_end(*region);
    }
}

}  // namespace mlc::cuda
