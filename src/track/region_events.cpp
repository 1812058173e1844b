#include "track/region_events.hpp"

#include "base/assert.hpp"
#include "base/log.hpp"

namespace mlc::track {
namespace {

using cache::Region;
using cache::regions;

void prepare(const Region& region, mlc_event_type_t type, event::Audience audience,
             std::uint32_t flags, PendingEvent& event) MLC_REQUIRES(state_lock) {
    if (!audience) return;
    const Range range = region.range();
    // An expired region's backing has gone, and another may have come.
    const Record* backing = region.expired ? nullptr : cache::records.at(range.begin);
    mlc_info_t info =
        (backing != nullptr ? backing->allocation() : Allocation{.kind = region.kind()})
            .to_info(range.begin);
    region.describe_in(info);
    event.prepare(type, flags, audience, range, info);
}

}  // namespace

void prepare_region_begin(Region& region, event::Audience audience, std::uint32_t flags,
                          PendingEvent& event) {
    region.told |= audience.members;
    prepare(region, MLC_EVENT_REGION_BEGIN, audience, flags, event);
}

// The audience is chosen now: whoever subscribes before the announcement will not find the region.
void unlink_region(Region& region) {
    MLC_ASSERT(!region.ending && !region.expired);
    regions.unlink(region);
    const event::Audience audience =
        event::audience_for_end(MLC_EVENT_REGION_END, MLC_EVENT_REGION_BEGIN, region.told);
    region.told = audience.members;
    region.newest_subscription.store(audience.newest);
    region.ending = true;
}

void announce_region_end(Region& region) {
    PendingEvent event;
    {
        const Lock lock(state_lock);
        MLC_ASSERT(region.ending);
        prepare(region, MLC_EVENT_REGION_END, {region.told, region.newest_subscription.load()}, 0,
                event);
    }
    event.raise();
    const Lock lock(state_lock);
    region.ending = false;
    if (region.deregistered) cache::Regions::destroy(region);
}

void expire_regions_over(Range range, Call& call) {
    for (Range rest = range; Region* region = regions.next_innermost(rest);) {
        for (; region != nullptr; region = region->parent()) {
            if (region->kind() == MLC_KIND_HOST) continue;  // host memory outlives being pinned
            MLC_TRACE_LOG("region %p+%zu: expired", pointer_to(region->range().begin),
                          region->range().length());
            unlink_region(*region);
            region->expired = true;
            call.hold(*region);
        }
    }
}

}  // namespace mlc::track
