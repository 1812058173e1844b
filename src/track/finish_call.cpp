#include "track/finish_call.hpp"

#include <optional>

#include "base/assert.hpp"
#include "base/log.hpp"
#include "track/backend.hpp"
#include "track/invariants.hpp"
#include "track/pending_event.hpp"
#include "track/record_states.hpp"
#include "track/region_events.hpp"

namespace mlc::track {
namespace {

using enum State;

// A question for the driver about a call's first record. Another thread may take the record while
// the lock is released, so this names it by its id.
struct IdCheck {
    Address base;
    std::uint64_t id;
    unsigned disturbances;
};

void revive(Call& call, Record& record, PendingEvent& event) MLC_REQUIRES(state_lock) {
    if (state_of(record) == kFreeing) event.prepare_alloc(record);
    // It is held until that event has been raised, or a teardown's free event could overtake it.
    if (event) return set_state(record, kUnverified, &call);
    set_state(record, kLive);
    // A teardown that is under way did not find the record in its group.
    if (Call* teardown = teardown_in_driver()) set_state(record, kUnverified, teardown);
}

// Returns false if only the driver can tell what became of the record.
bool end_free(Call& call, Record& record, Outcome outcome, PendingEvent& event)
    MLC_REQUIRES(state_lock) {
    if (outcome == Outcome::kFailed) {
        if (call.disturbances() != 0) return false;
        revive(call, record, event);
        return true;
    }
    // The driver counts the opens of a handle, and some may be older than the hooks.
    if (record.origin() == MLC_ORIGIN_IPC_IMPORT) return false;

    expire_regions_over(record.range(), call);
    const bool stays_mapped = outcome == Outcome::kQueued && record.origin() != MLC_ORIGIN_POOL;
    set_state(record, stays_mapped ? kFreeQueued : kRemoved);
    return true;
}

// Takes a held record one step further. Returns false if only the driver can tell which.
bool advance(Call& call, Record& record, Outcome outcome, PendingEvent& event)
    MLC_REQUIRES(state_lock) {
    switch (state_of(record)) {
        case kFreeing: return end_free(call, record, outcome, event);
        case kStale:
            event.prepare_free(record, MLC_EVENT_FLAG_LATE);
            set_state(record, kAnnouncing, &call);
            return true;
        case kAnnouncing: set_state(record, kRemoved); return true;
        default:
            MLC_ASSERT(state_of(record) == kSampled || state_of(record) == kUnverified);
            return false;
    }
}

void revalidate(Call& call, const IdCheck& check, PendingEvent& event) MLC_EXCLUDES(state_lock) {
    const bool exists = backend::id_at(check.base) == check.id;
    MLC_TRACE_LOG("the driver %s id %lu at %p", exists ? "still has" : "no longer has", check.id,
                  pointer_to(check.base));
    const Lock lock(state_lock);
    Record* record = find_record(check.base, check.id);
    if (record == nullptr || holder_of(*record) != &call || state_of(*record) == kStale) return;
    if (!exists) {
        mark_gone(*record, call);
    } else if (call.disturbances() == check.disturbances) {
        revive(call, *record, event);
    }
}

void hand_over(Call& from, Call& to) MLC_REQUIRES(state_lock) {
    while (Record* record = from.first_record()) {
        const State state = state_of(*record);
        if (state == kSampled) {
            set_state(*record, kLive);
        } else if (owes_free_event(state)) {
            set_state(*record, state, &to);
        } else {
            set_state(*record, kRemoved);
        }
    }
    while (cache::Region* region = from.take_expired_region()) to.hold(*region);
}

}  // namespace

// One step for each time that it takes the lock, so that a long list holds up nobody else.
void finish_call(Call& call, Outcome outcome) {
    for (;;) {
        PendingEvent event;
        std::optional<IdCheck> check;
        cache::Region* expired = nullptr;
        {
            const Lock lock(state_lock);
            call.leave_driver();
            if (may_claim(call)) claim_unclaimed(call);
            Record* record = call.first_record();
            if (record == nullptr) {
                expired = call.take_expired_region();
            } else if (!advance(call, *record, outcome, event)) {
                check = {record->range().begin, record->id(), call.disturbances()};
            }
            if (call.is_settled() && !event && expired == nullptr) {
                call.end();
                return check_invariants_now_and_then();
            }
        }
        if (check) revalidate(call, *check, event);
        if (expired != nullptr) announce_region_end(*expired);
        event.raise();
    }
}

void claim_unclaimed(Call& call) { hand_over(unclaimed(), call); }

void flush_pending_events() {
    if (!has_unclaimed()) return;
    Call call(Call::Type::kOther);
    {
        const Lock lock(state_lock);
        if (!may_claim(call)) return;
        call.begin();
    }
    finish_call(call);
}

void abandon_calls_of_other_threads() {
    forget_turns_of_other_threads();
    for_each_call([](Call& call) MLC_REQUIRES(state_lock) {
        if (!call.is_elsewhere()) return;
        call.leave_driver();
        hand_over(call, unclaimed());
        call.end();
    });
}

}  // namespace mlc::track
