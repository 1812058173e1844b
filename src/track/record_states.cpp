#include "track/record_states.hpp"

#include <initializer_list>

#include "base/assert.hpp"
#include "base/log.hpp"
#include "track/lazy_records.hpp"
#include "track/mode.hpp"
#include "track/region_events.hpp"

namespace mlc::track {

using cache::records;
using enum State;

bool is_edge(State from, State to) {
    const auto one_of = [to](std::initializer_list<State> states) {
        return std::ranges::find(states, to) != states.end();
    };
    // Where a held state leads to itself, the record changes its holder.
    switch (from) {
        case kNew: return to == kLive;
        case kLive: return one_of({kSampled, kUnverified, kFreeing, kStale, kRemoved});
        // NOLINTNEXTLINE(bugprone-branch-clone): the model suite reads one row for each state
        case kSampled: return one_of({kLive, kUnverified, kFreeing, kStale, kRemoved});
        case kUnverified: return one_of({kLive, kUnverified, kFreeing, kStale, kRemoved});
        case kFreeing: return one_of({kLive, kUnverified, kFreeQueued, kRemoved});
        case kFreeQueued: return to == kRemoved;
        case kStale: return one_of({kStale, kAnnouncing});
        case kAnnouncing: return to == kRemoved;
        case kRemoved: return false;
    }
    return false;
}

const char* name_of(State state) {
    constexpr const char* kNames[] = {"new",         "live",  "sampled",    "unverified", "freeing",
                                      "free-queued", "stale", "announcing", "removed"};
    return kNames[static_cast<unsigned>(state)];
}

Record* insert_record(const Allocation& allocation, Owner owner) {
    MLC_ASSERT(records.first_within(allocation.range) == nullptr);
    Group* group = join_group(GroupKey::of(allocation, owner));
    if (group == nullptr) return nullptr;
    Record* record =
        records.insert(mode().frees_complete() ? allocation : allocation.without_promise());
    if (record == nullptr) {
        leave_group(*group);
        return nullptr;
    }
    tracking(*record) = {.group = arena::offset_of(group)};
    set_state(*record, kLive);
    take_lazy_record(allocation.range.begin);
    return record;
}

void update_record(Record& record, const Allocation& allocation, Owner owner) {
    record.set_origin(allocation.origin);
    Group& old = group_of(record);
    Group* group =
        join_group(GroupKey::of(allocation, owner.handle != nullptr ? owner : old.key.owner));
    // In its old group, the record's end is still noticed, though only after the fact.
    if (group == nullptr) return;
    if (state_of(record) == kLive && group != &old) {
        old.live.remove(record);
        group->live.append(record);
    }
    tracking(record).group = arena::offset_of(group);
    leave_group(old);
}

void set_state(Record& record, State state, Call* holder) {
    Tracking& current = tracking(record);
    const State before = std::exchange(current.state, state);
    MLC_TRACE_LOG("record %p+%zu id %lu: %s -> %s", pointer_to(record.range().begin),
                  record.range().length(), record.id(), name_of(before), name_of(state));
    MLC_ASSERT(is_edge(before, state));
    MLC_ASSERT(is_held(state) == (holder != nullptr));

    Group& group = group_of(record);
    Call* const old_holder = holder_of(record);
    if (holder == nullptr || holder != old_holder) {
        if (current.list != nullptr) current.list->remove(record);
        if (state == kLive) group.live.append(record);
        if (holder != nullptr) holder->hold(record);
    }
    if (holder != nullptr && state == kUnverified) holder->disturb();

    // A sample that is not found alive says nothing of the younger records in its group.
    if (before == kSampled && state != kLive) {
        if (Record* next = group.live.first()) set_state(*next, kSampled, old_holder);
    }

    if (state == kRemoved) {
        if (before != kAnnouncing || is_in_map(record)) records.unlink(record);
        cache::Records::destroy(record);
        leave_group(group);
    } else if (is_believed(state) && !record.is_visible()) {
        records.show(record);
    } else if (!is_believed(state) && record.is_visible()) {
        records.hide(record);
    }
}

void mark_gone(Record& record, Call& finder) {
    const State state = state_of(record);
    if (state == kAnnouncing) return;
    // The driver can give an address out again without having unmapped it.
    Call* holder = state == kLive ? teardown_elsewhere() : holder_of(record);
    const bool stays = holder != nullptr && (&finder == &unclaimed() || holder->is_elsewhere());
    Call& announcer = stays ? *holder : finder;

    // Until now, only this record has kept a lookup's older answer out of the map.
    if (state == kFreeQueued) note_freed(record.range());
    if (state != kStale) expire_regions_over(record.range(), announcer);
    if (owes_free_event(state)) {
        set_state(record, kStale, &announcer);
    } else {
        set_state(record, kRemoved);
    }
}

}  // namespace mlc::track
