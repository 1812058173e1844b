#include "track/alloc.hpp"

#include "base/bounded_wait.hpp"
#include "base/log.hpp"
#include "track/finish_call.hpp"
#include "track/lazy_records.hpp"
#include "track/mode.hpp"
#include "track/pending_event.hpp"
#include "track/record_states.hpp"
#include "track/territory.hpp"

namespace mlc::track {
namespace {

using cache::records;
using RecordFilter = FunctionRef<bool(const Record&)>;

bool awaits_late_free(const Record& record) MLC_REQUIRES(state_lock) {
    return state_of(record) == State::kStale || state_of(record) == State::kAnnouncing;
}

// Handlers should hear of a free before the address is used again. But they run on the freeing
// thread, and may be waiting for a lock that this one holds. So the wait is bounded, and after it
// the record leaves the map, though not its holder.
void wait_for_late_frees(Range range) MLC_EXCLUDES(state_lock) {
    constexpr long kLimitMicroseconds = 1'000'000;
    const auto none_worth_waiting_for = [&] {
        const Lock lock(state_lock);
        if (event::inside_handler() || !event::audience_for(MLC_EVENT_FREE)) return true;
        bool none = true;
        records.for_each(range, [&](const Record& record) MLC_REQUIRES(state_lock) {
            const Call* holder = holder_of(record);
            none =
                none && !(awaits_late_free(record) && holder->is_elsewhere() && !holder->is_stuck);
        });
        return none;
    };
    const bool gave_up = !wait_for_a_while(none_worth_waiting_for, kLimitMicroseconds);
    if (gave_up) MLC_TRACE_LOG("%p: no longer waiting for a late free", pointer_to(range.begin));

    const Lock lock(state_lock);
    records.for_each(range, [&](Record& record) MLC_REQUIRES(state_lock) {
        if (!awaits_late_free(record)) return;
        holder_of(record)->is_stuck |= gave_up;
        if (state_of(record) == State::kStale) {
            tracking(record).told = audience_for_free(record).members;
        }
        records.unlink(record);
    });
}

// Removes the records in `range` that `is_gone` selects, with their late frees.
[[gnu::cold]] void remove_stale(Range range, RecordFilter is_gone) MLC_EXCLUDES(state_lock) {
    Call call(Call::Type::kOther);
    {
        const Lock lock(state_lock);
        call.begin();
        records.for_each(range, [&](Record& record) MLC_REQUIRES(state_lock) {
            if (is_gone(record)) mark_gone(record, call);
        });
    }
    finish_call(call);
    wait_for_late_frees(range);
}

// The driver has given out the range of `found`, so other records there are of memory that has
// gone. This removes those that owe no event, and returns the first that is left.
Record* first_in_the_way(const Allocation& found) MLC_REQUIRES(state_lock) {
    for (;;) {
        Record* old = records.first_within(found.range);
        if (old == nullptr || old->id() == found.id) return old;
        if (state_of(*old) != State::kFreeing && state_of(*old) != State::kFreeQueued) return old;
        mark_gone(*old, unclaimed());
    }
}

// A hook has seen an allocation whose record exists: a lookup came first, or the call gives out the
// same address each time.
Record* note_again(Record& record, const Allocation& found, Owner owner) MLC_REQUIRES(state_lock) {
    // A handler of its free has asked for it. The driver has yet to see that free.
    if (state_of(record) == State::kFreeing && !holder_of(record)->is_elsewhere()) return &record;
    if (!owes_free_event(state_of(record))) {  // an import, opened while it was being closed
        set_state(record, State::kRemoved);
        return insert_record(found, owner);
    }
    update_record(record, found, owner);
    return &record;
}

// `seen` is null if no hook saw the allocation begin.
void insert_or_replace(const Allocation& found, const AllocInfo* seen) MLC_EXCLUDES(state_lock) {
    // The same id on a record that is marked as gone means that the driver failed to answer then.
    const auto is_gone = [&](const Record& old) MLC_REQUIRES(state_lock) {
        return old.id() != found.id || awaits_late_free(old);
    };
    const Owner owner = seen != nullptr ? seen->owner : Owner();
    PendingEvent event;
    Record* record = nullptr;
    for (;; remove_stale(found.range, is_gone)) {
        const Lock lock(state_lock);
        record = first_in_the_way(found);
        if (record != nullptr && is_gone(*record)) continue;
        if (record == nullptr) {
            record = insert_record(found, owner);
        } else if (seen != nullptr) {
            record = note_again(*record, found, owner);
        }
        if (record != nullptr && seen != nullptr && owes_free_event(state_of(*record))) {
            if (record->origin() == MLC_ORIGIN_IPC_IMPORT) ++tracking(*record).opens;
            event.prepare_alloc(*record);
        }
        break;
    }
    if (record == nullptr) {
        give_up_territory(Text::format("there is no memory to record the allocation at %p",
                                       pointer_to(found.range.begin)));
    }
    event.raise();
}

// `known` was the record at an address before the driver said that `found` is there.
void remove_if_outdated(const Allocation& known, const Allocation& found) MLC_EXCLUDES(state_lock) {
    if (found.kind == MLC_KIND_UNKNOWN || !known.exists() || known.id == found.id) return;
    remove_stale(known.range, [&](const Record& record) { return record.id() == known.id; });
}

}  // namespace

void note_allocation(const AllocInfo& info) {
    if (info.origin != MLC_ORIGIN_REGISTERED) check_in_territory(info.range);
    flush_pending_events();
    if (info.origin == MLC_ORIGIN_GRAPH) return;  // it begins and ends when a graph runs
    if (info.origin == MLC_ORIGIN_POOL && !info.may_be_captured) {
        const Lock lock(state_lock);
        if (add_lazy_record(info.range)) return;
    }

    const Address base = info.range.begin;
    const Allocation found = backend::describe(base, {info.origin, true, info.range.length()});
    if (can_be_recorded(found)) return insert_or_replace(found, &info);

    MLC_TRACE_LOG("%p is not recorded: no hook would see its end", pointer_to(base));
    // Anything else lies in the territory, where lacking a record only costs time.
    if (found.kind == MLC_KIND_UNKNOWN && info.origin == MLC_ORIGIN_REGISTERED) {
        give_up_territory(
            Text::format("the driver did not describe the memory pinned at %p", pointer_to(base)));
    }
}

Allocation refresh(Address address) {
    const Allocation known = peek(address);
    const Allocation found = with_known_origin(backend::describe(address), known);
    if (can_be_recorded(found)) {
        insert_or_replace(found, nullptr);
    } else {
        remove_if_outdated(known, found);
    }
    return found;
}

Allocation insert_for_region(Address address, Hint hint) {
    // Host memory may be unpinned meanwhile. A free waits for its turn, so the record is in place
    // by then. A teardown does not, and may be over.
    for (;;) {
        Query query(address);
        const Allocation known = peek(address);
        const Allocation found = query.describe(hint);
        if (!found.exists() || !cache::kMappable.contains(found.range)) {
            remove_if_outdated(known, found);
            return found;
        }
        insert_or_replace(found, nullptr);
        {
            const Lock lock(state_lock);
            if (query.is_still_true(found.range)) return found;
        }
        if (backend::id_at(address) == found.id) return found;
        remove_stale(found.range, [&](const Record& record) { return record.id() == found.id; });
    }
}

Allocation with_known_origin(Allocation found, const Allocation& known) {
    if (found.exists() && found.id == known.id) found.origin = known.origin;
    return found;
}

Record* try_insert(const Allocation& found) {
    return can_be_recorded(found) && first_in_the_way(found) == nullptr ? insert_record(found)
                                                                        : nullptr;
}

}  // namespace mlc::track
