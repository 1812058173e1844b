// A replay walks the cache one record at a time, while other threads go on changing it. Each record
// remembers who has been told of it, so the walk and the live events never say the same thing
// twice.
#include "track/replay.hpp"

#include "cache/territory.hpp"
#include "track/pending_event.hpp"
#include "track/free.hpp"
#include "track/alloc.hpp"
#include "track/mode.hpp"
#include "track/region_events.hpp"

namespace mlc::cuda {
namespace {

using cache::Record;
using cache::records;
using cache::Region;
using cache::regions;
using cache::State;

void replay_territory(const event::Newcomer& newcomer) MLC_REQUIRES(state_lock) {
    Range rest = cache::kMappable;
    while (!rest.empty() && newcomer.still_wants(MLC_EVENT_TERRITORY_GAIN)) {
        const Range stretch =
            territory_is_everything() ? cache::kMappable : cache::territory.first_within(rest);
        if (stretch.empty()) return;
        rest.begin = stretch.end;
        state_lock.unlock();
        event::raise(newcomer.audience(),
                     {MLC_EVENT_TERRITORY_GAIN, MLC_EVENT_FLAG_REPLAYED, stretch, nullptr});
        state_lock.lock();
    }
}

void replay_allocations(const event::Newcomer& newcomer) MLC_REQUIRES(state_lock) {
    if (newcomer.still_wants(MLC_EVENT_ALLOC)) record_sketches(newcomer);
    Range rest = cache::kMappable;
    while (newcomer.still_wants(MLC_EVENT_ALLOC)) {
        Record* record = records.first_within(rest);
        if (record == nullptr) return;
        rest.begin = record->range().end;
        if (!record->is_standing()) continue;
        if (record->state() != State::kLive || !mode().frees_complete()) record = verify(*record);
        if (record == nullptr || (record->told & newcomer.audience().members) != 0 ||
            !newcomer.still_wants(MLC_EVENT_ALLOC)) {
            continue;
        }
        Announcement announcement;
        announcement.prepare_alloc(*record, newcomer.audience(), MLC_EVENT_FLAG_REPLAYED);
        newcomer.hold_back_end(record->range().begin);
        state_lock.unlock();
        announcement.raise();
        state_lock.lock();
        newcomer.hold_back_end(0);
    }
}

// Each before those inside it.
void replay_regions(const event::Newcomer& newcomer) MLC_REQUIRES(state_lock) {
    for (Range rest = cache::kMappable; newcomer.still_wants(MLC_EVENT_REGION_BEGIN);) {
        Range beyond = rest;
        Region* region = regions.next_innermost(beyond);
        if (region == nullptr) return;
        Region* untold = nullptr;
        for (; region != nullptr; region = region->parent()) {
            if ((region->told & newcomer.audience().members) == 0) untold = region;
        }
        if (untold == nullptr) {
            rest = beyond;
            continue;
        }
        newcomer.hold_back_end(untold->range().begin);
        announce_begin(*untold, newcomer.audience(), MLC_EVENT_FLAG_REPLAYED);
        newcomer.hold_back_end(0);
    }
}

void forget_previous_tenant(const event::Newcomer& newcomer) MLC_REQUIRES(state_lock) {
    const event::Members others = ~newcomer.audience().members;
    if (newcomer.still_wants(MLC_EVENT_ALLOC)) {
        records.for_each(cache::kMappable,
                         [&](Record& record) MLC_REQUIRES(state_lock) { record.told &= others; });
    }
    if (!newcomer.still_wants(MLC_EVENT_REGION_BEGIN)) return;
    for (Range rest = cache::kMappable; Region* region = regions.next_innermost(rest);) {
        for (; region != nullptr; region = region->parent()) region->told &= others;
    }
}

}  // namespace

std::optional<mlc_subscription_t> subscribe(const mlc_subscription_attr_t& attr) {
    const Lock lock(state_lock);
    const event::Newcomer newcomer(attr);
    if (!newcomer.admitted()) return std::nullopt;
    forget_previous_tenant(newcomer);
    if ((attr.flags & MLC_SUBSCRIBE_REPLAY) != 0) {
        replay_territory(newcomer);
        replay_allocations(newcomer);
        replay_regions(newcomer);
        newcomer.finish_replay();
    }
    return newcomer.handle();
}

}  // namespace mlc::cuda
