// A replay walks the cache one record at a time, while other threads go on changing it. Each record
// remembers who has been told of it, so the walk and the live events never say the same thing
// twice.
#include "track/replay.hpp"

#include "cache/territory.hpp"
#include "track/alloc.hpp"
#include "track/finish_call.hpp"
#include "track/lazy_records.hpp"
#include "track/mode.hpp"
#include "track/record_states.hpp"
#include "track/region_events.hpp"

namespace mlc::track {
namespace {

using cache::records;
using cache::Region;
using cache::regions;
using event::NewSubscription;

// Raises each event that `next` prepares, until it returns false or the subscription has ended.
// `next` is called with the lock held.
void replay(const NewSubscription& subscription, mlc_event_type_t type,
            FunctionRef<bool(PendingEvent&)> next) MLC_EXCLUDES(state_lock) {
    for (;;) {
        PendingEvent event;
        {
            const Lock lock(state_lock);
            subscription.hold_back_end(0);
            if (!subscription.still_wants(type) || !next(event)) return;
        }
        event.raise();
    }
}

void replay_territory(const NewSubscription& subscription) MLC_EXCLUDES(state_lock) {
    Range rest = cache::kMappable;
    replay(
        subscription, MLC_EVENT_TERRITORY_GAIN, [&](PendingEvent& event) MLC_REQUIRES(state_lock) {
            if (rest.empty()) return false;
            const Range stretch =
                territory_is_everything() ? cache::kMappable : cache::territory.first_within(rest);
            rest.begin = stretch.end;
            event.prepare(MLC_EVENT_TERRITORY_GAIN, MLC_EVENT_FLAG_REPLAYED,
                          subscription.audience(), stretch, std::nullopt);
            return !stretch.empty();
        });
}

// No new lazy record is made while the subscription wants allocations, so this comes to an end.
void complete_lazy_records(const NewSubscription& subscription) MLC_EXCLUDES(state_lock) {
    Call call(Call::Type::kOther);
    {
        const Lock lock(state_lock);
        call.begin();
    }
    const auto next = [&] {
        const Lock lock(state_lock);
        return subscription.still_wants(MLC_EVENT_ALLOC) ? any_lazy_record() : 0;
    };
    while (const Address base = next()) {
        Query query(base);
        const Allocation found = query.describe({MLC_ORIGIN_POOL, true});
        const Lock lock(state_lock);
        // Whoever frees the buffer or records it takes the lazy record first. But with nobody
        // listening, its successor could have put one back.
        if (!subscription.still_wants(MLC_EVENT_ALLOC)) break;
        if (take_lazy_record(base) == 0 || found.range.begin != base) continue;
        Record* record = try_insert(found);
        if (record != nullptr && !query.is_still_true(found.range)) {
            set_state(*record, State::kUnverified, &call);
        }
    }
    finish_call(call);
}

// Leaves no record of an allocation whose free went unseen.
void remove_outdated_records(const NewSubscription& subscription) MLC_EXCLUDES(state_lock) {
    Call call(Call::Type::kOther);
    {
        const Lock lock(state_lock);
        if (!subscription.still_wants(MLC_EVENT_ALLOC)) return;
        call.begin();
        claim_unclaimed(call);
        if (!mode().frees_complete()) {
            records.for_each(cache::kMappable, [&](Record& record) MLC_REQUIRES(state_lock) {
                if (state_of(record) == State::kLive) set_state(record, State::kUnverified, &call);
            });
        }
    }
    finish_call(call);
}

// A record that another thread is checking is replayed too: if it has gone, its late free follows.
void replay_allocations(const NewSubscription& subscription) MLC_EXCLUDES(state_lock) {
    const event::Audience audience = subscription.audience();
    Range rest = cache::kMappable;
    replay(subscription, MLC_EVENT_ALLOC, [&](PendingEvent& event) MLC_REQUIRES(state_lock) {
        Record* record = records.first_within(rest);
        if (record == nullptr) return false;
        rest.begin = record->range().end;
        if (owes_free_event(state_of(*record)) &&
            (tracking(*record).told & audience.members) == 0) {
            event.prepare_alloc(*record, audience, MLC_EVENT_FLAG_REPLAYED);
            subscription.hold_back_end(record->range().begin);
        }
        return true;
    });
}

// Each before those inside it.
void replay_regions(const NewSubscription& subscription) MLC_EXCLUDES(state_lock) {
    const event::Audience audience = subscription.audience();
    Range rest = cache::kMappable;
    replay(subscription, MLC_EVENT_REGION_BEGIN, [&](PendingEvent& event) MLC_REQUIRES(state_lock) {
        Range beyond = rest;
        Region* region = regions.next_innermost(beyond);
        if (region == nullptr) return false;
        Region* outermost_untold = nullptr;
        for (; region != nullptr; region = region->parent()) {
            if ((region->told & audience.members) == 0) outermost_untold = region;
        }
        if (outermost_untold == nullptr) {
            rest = beyond;
        } else {
            prepare_region_begin(*outermost_untold, audience, MLC_EVENT_FLAG_REPLAYED, event);
            subscription.hold_back_end(outermost_untold->range().begin);
        }
        return true;
    });
}

// What was told to the slot's earlier subscription has not been told to this one.
void clear_told_bits(const NewSubscription& subscription) MLC_REQUIRES(state_lock) {
    const event::Members others = ~subscription.audience().members;
    for_each_call([&](const Call& call) MLC_REQUIRES(state_lock) {
        for (Record* held = call.first_record(); held != nullptr; held = RecordList::after(*held)) {
            tracking(*held).told &= others;
        }
    });
    if (subscription.still_wants(MLC_EVENT_ALLOC)) {
        records.for_each(cache::kMappable, [&](Record& record) MLC_REQUIRES(state_lock) {
            tracking(record).told &= others;
        });
    }
    if (!subscription.still_wants(MLC_EVENT_REGION_BEGIN)) return;
    for (Range rest = cache::kMappable; Region* region = regions.next_innermost(rest);) {
        for (; region != nullptr; region = region->parent()) region->told &= others;
    }
}

NewSubscription add_subscription(const mlc_subscription_attr_t& attr) MLC_EXCLUDES(state_lock) {
    const Lock lock(state_lock);
    const NewSubscription subscription(attr);
    if (subscription.has_slot()) clear_told_bits(subscription);
    return subscription;
}

}  // namespace

std::optional<mlc_subscription_t> subscribe(const mlc_subscription_attr_t& attr) {
    const NewSubscription subscription = add_subscription(attr);
    if (!subscription.has_slot()) return std::nullopt;
    if ((attr.flags & MLC_SUBSCRIBE_REPLAY) != 0) {
        replay_territory(subscription);
        remove_outdated_records(subscription);  // first, as they may be in a lazy record's way
        complete_lazy_records(subscription);
        replay_allocations(subscription);
        replay_regions(subscription);
        const Lock lock(state_lock);
        subscription.finish_replay();
    }
    return subscription.handle();
}

}  // namespace mlc::track
