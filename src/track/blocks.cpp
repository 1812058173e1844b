#include "track/blocks.hpp"

#include "track/finish_call.hpp"
#include "track/lookup.hpp"
#include "track/region_events.hpp"

namespace mlc::track {
namespace {

void raise_for(Range block, mlc_event_type_t type, event::Audience audience) {
    if (!audience) return;
    mlc_info_t info = look_up(block.begin).to_info(block.begin);
    info.origin = MLC_ORIGIN_POOL;
    event::raise(audience, {type, 0, block, &info});
}

[[gnu::cold]] void expire_regions(Range block) MLC_EXCLUDES(state_lock) {
    Call call(Call::Type::kOther);
    {
        const Lock lock(state_lock);
        call.begin();
        expire_regions_over(block, call);
    }
    finish_call(call);
}

}  // namespace

void announce_block(Range block) {
    event::Audience audience;
    {
        const Lock lock(state_lock);
        audience = event::audience_for(MLC_EVENT_ALLOC);
    }
    raise_for(block, MLC_EVENT_ALLOC, audience);
}

void announce_block_free(Range block) {
    event::Audience audience;
    bool has_regions = false;
    {
        const Lock lock(state_lock);
        audience = event::audience_for(MLC_EVENT_FREE);
        Range rest = block;
        has_regions = cache::regions.next_innermost(rest) != nullptr;
    }
    raise_for(block, MLC_EVENT_FREE, audience);
    if (has_regions) expire_regions(block);
}

}  // namespace mlc::track
