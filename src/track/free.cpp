#include "track/free.hpp"

#include "base/log.hpp"
#include "cache/territory.hpp"
#include "track/alloc.hpp"
#include "track/lazy_records.hpp"
#include "track/mode.hpp"
#include "track/record_states.hpp"
#include "track/territory.hpp"

namespace mlc::track {
namespace {

using cache::records;

// Whether the record can be taken at its word, without asking the driver. One that is being freed
// is that of an enclosing hook, or of a double free.
bool is_up_to_date(const Record* record) MLC_REQUIRES(state_lock) {
    return record != nullptr && (state_of(*record) == State::kFreeing ||
                                 (state_of(*record) == State::kLive && mode().frees_complete()));
}

// Returns the record's range if the call may free it without holding it, and else none.
Range begin_free_at(Call& call, Address base, Record& record, PendingEvent& event)
    MLC_REQUIRES(state_lock) {
    if (record.range().begin != base || !may_be_live(state_of(record))) {
        MLC_TRACE_LOG("%p: no event, as no live allocation starts there", pointer_to(base));
        if (record.range().begin != base || state_of(record) != State::kFreeing) return {};
    } else if (tracking(record).opens > 1) {
        --tracking(record).opens;
        MLC_TRACE_LOG("%p: no event, as the import is still open", pointer_to(base));
    } else {
        begin_free(call, record, event);
        return {};
    }
    call.will_free(record.range());
    return record.range();
}

// Of two calls that name the same memory only one holds its record, but it may be the other that
// frees it. So that one has the records in `not_held` checked, whoever holds them by then.
bool forward_and_finish(Call& call, Outcome on_success, Range not_held, Forward forward)
    MLC_EXCLUDES(state_lock) {
    call.wait_for_turn();
    const bool freed = forward();
    if (freed && !not_held.empty()) distrust_records_in(not_held);
    finish_call(call, freed ? on_success : Outcome::kFailed);
    return freed;
}

void prepare_unrecorded_free(Address base, const Allocation& found, event::Audience audience,
                             PendingEvent& event) {
    if (!found.exists() || found.range.begin != base) return;
    event.prepare(MLC_EVENT_FREE, 0, audience,
                  mode().frees_complete() ? found : found.without_promise());
}

// For memory that is older than the hooks, graph memory, or a record that may be out of date.
[[gnu::noinline]] Range begin_free_by_asking(Call& call, Address base, PendingEvent& event)
    MLC_EXCLUDES(state_lock) {
    const Allocation found = refresh(base);
    const Lock lock(state_lock);
    call.will_free(found.exists() ? found.range : Range::at(base, 1));
    take_lazy_record(base);
    if (Record* record = records.at(base)) return begin_free_at(call, base, *record, event);
    prepare_unrecorded_free(base, found, event::audience_for(MLC_EVENT_FREE), event);
    return {};
}

// Makes sure that each mapping in `range` has a record.
void refresh_mappings(Range range) MLC_EXCLUDES(state_lock) {
    constexpr std::size_t kSmallestMapping = std::size_t{2} << 20;
    const auto recorded_at = [](Address address) {
        const Lock lock(state_lock);
        const Record* record = records.at(address);
        return is_up_to_date(record) ? record->range() : Range();
    };
    const auto in_territory = [](Address address) {
        return cache::kMappable.contains(address) &&
               cache::read([&] { return cache::territory.contains(address); });
    };
    for (Address address = range.begin; address < range.end;) {
        Range mapping = recorded_at(address);
        if (mapping.empty()) mapping = refresh(address).range;
        if (mapping.empty() && !in_territory(address)) return;
        address = mapping.empty() ? address + kSmallestMapping : mapping.end;
    }
}

}  // namespace

void begin_free(Call& call, Record& record, PendingEvent& event) {
    call.will_free(record.range());
    event.prepare_free(record, 0);
    tracking(record).opens = 0;  // if it outlives this call, no hook saw the opens that are left
    set_state(record, State::kFreeing, &call);
}

void free_allocation(Address base, Outcome on_success, Forward forward) {
    Call call(Call::Type::kFree);
    PendingEvent event;
    Range lazy;
    Range not_held;
    event::Audience lazy_audience;
    bool must_ask = false;
    {
        const Lock lock(state_lock);
        call.begin();
        // Only a full record can say who has been told of the allocation.
        if (!event::audience_for(MLC_EVENT_ALLOC)) lazy = Range::at(base, take_lazy_record(base));
        if (!lazy.empty()) {
            call.will_free(lazy);
            lazy_audience = event::audience_for(MLC_EVENT_FREE);
        } else if (Record* record = records.at(base); is_up_to_date(record)) {
            not_held = begin_free_at(call, base, *record, event);
        } else {
            must_ask = true;
        }
        if (!event && !lazy_audience && !must_ask) call.join_queue();
    }
    if (must_ask) not_held = begin_free_by_asking(call, base, event);
    if (lazy_audience) {
        const Allocation found = backend::describe(base, {MLC_ORIGIN_POOL, true});
        prepare_unrecorded_free(base, found, lazy_audience, event);
    }
    event.raise();

    const bool freed = forward_and_finish(call, on_success, not_held, forward);
    if (!freed && !lazy.empty()) note_allocation({lazy, MLC_ORIGIN_POOL});
}

void free_mappings(Range range, Forward forward) {
    refresh_mappings(range);
    Call call(Call::Type::kFree);
    {
        const Lock lock(state_lock);
        call.begin();
        call.will_free(range);
    }
    Range not_held;
    for (Range rest = range;;) {
        PendingEvent event;
        {
            const Lock lock(state_lock);
            Record* record = records.first_within(rest);
            if (record == nullptr) break;
            rest.begin = record->range().end;
            if (state_of(*record) == State::kFreeing) not_held = range;
            if (record->origin() == MLC_ORIGIN_VMM && range.contains(record->range()) &&
                may_be_live(state_of(*record))) {
                begin_free(call, *record, event);
            }
        }
        event.raise();
    }

    forward_and_finish(call, Outcome::kFreed, not_held, forward);
}

}  // namespace mlc::track
