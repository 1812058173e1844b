#include "track/alloc.hpp"

#include "track/pending_event.hpp"
#include "track/changes.hpp"
#include "cuda/describe.hpp"
#include "track/identity.hpp"
#include "track/mode.hpp"
#include "track/region_events.hpp"
#include "track/lazy_records.hpp"
#include "track/in_flight.hpp"

namespace mlc::cuda {
namespace {

using cache::Allocation;
using cache::Record;
using cache::records;
using cache::State;

bool can_be_kept(const Allocation& allocation) {
    return (allocation.capabilities & MLC_CAP_CACHEABLE) != 0 &&
           cache::kMappable.contains(allocation.range);
}

Record* insert(const Allocation& allocation) MLC_REQUIRES(state_lock) {
    Record* record =
        records.insert(mode().frees_complete() ? allocation : allocation.without_promise());
    if (record != nullptr) drop_sketch(allocation.range.begin);
    return record;
}

// Records it if nothing is in the way. Failing is harmless: the driver will be asked again.
void keep(const Allocation& found) MLC_REQUIRES(state_lock) {
    if (can_be_kept(found) && records.first_within(found.range) == nullptr) insert(found);
}

// Empties the range of a new allocation: whatever is recorded there has gone, seen or unseen. May
// release the lock. Returns the allocation's own record instead, if it finds one.
Record* make_room(const Allocation& allocation) MLC_REQUIRES(state_lock) {
    while (Record* old = records.first_within(allocation.range)) {
        if (old->id() == allocation.id) return old;
        if (old->state() == State::kDead && !event::inside_handler()) {
            let_others_run();  // its free must be heard before our allocation
        } else {
            bury(*old);
        }
    }
    return nullptr;
}

// `birth` is null when no hook saw it begin.
void admit(const Allocation& allocation, const Birth* birth) MLC_EXCLUDES(state_lock) {
    Announcement announcement;
    Record* record = nullptr;
    {
        const Lock lock(state_lock);
        record = make_room(allocation);
        if (record != nullptr && birth != nullptr && !record->is_standing()) {
            records.erase(*record);  // an import, opened again while it was being closed
            record = nullptr;
        }
        if (record == nullptr) {
            record = insert(allocation);
        } else if (birth != nullptr && record->origin() == MLC_ORIGIN_IPC_IMPORT) {
            ++record->reopened;
        }
        if (record != nullptr && birth != nullptr) {
            record->set_origin(allocation.origin);
            if (birth->owner != nullptr) record->owner = birth->owner;
            announcement.prepare_alloc(*record);
        }
    }
    if (record == nullptr) {
        give_up_territory(Text::format("there is no memory to record the allocation at %p",
                                       pointer_to(allocation.range.begin)));
    }
    announcement.raise();
}

// What the record at an address knows, whatever its state. Without one, the id is 0.
Allocation glimpse(Address address) {
    return cache::read([&] {
        const Record* record = records.at(address);
        return record != nullptr ? record->allocation() : Allocation();
    });
}

// Asks the driver, and adds what only the hook that made the record could know.
Allocation describe_with(Address address, const Allocation& known) {
    Allocation found = describe(address);
    if (found.exists() && found.id == known.id) found.origin = known.origin;
    return found;
}

// For an address that another thread could be freeing. Without hooks we would not know.
void in_turn(Address address, FunctionRef<void()> ask) MLC_EXCLUDES(state_lock) {
    if (mode().hooks == 0) return ask();
    const Lock lock(state_lock);
    take_turn(Errand::kDescribe, Range::at(address, 1), ask);
}

// An allocation does not change, so a record with the driver's id is still right. That spares us a
// wait for its free, which may take as long as a kernel does.
Allocation confirm_or_describe(Address address, const Allocation& known) {
    if (known.id != 0 && mode().cache_enabled && id_at(address) == known.id) return known;
    Allocation found;
    in_turn(address, [&] { found = describe_with(address, known); });
    return found;
}

}  // namespace

void bury(Record& record) {
    expire_regions_over(record);
    if (!record.is_standing()) return records.erase(record);
    const Identity identity(record);
    Announcement announcement;
    announcement.prepare_free(record, MLC_EVENT_FLAG_LATE);
    records.set_state(record, State::kDead);
    state_lock.unlock();
    announcement.raise();
    state_lock.lock();
    if (Record* still = identity.record()) records.erase(*still);
    changes.note();
}

void began(const Birth& birth) {
    note_driver_in_use();
    if (birth.origin == MLC_ORIGIN_POOL && sketch(birth.range)) return;

    const Allocation found = describe(birth.range.begin, {birth.origin, true});
    if (can_be_kept(found)) {
        admit(found, &birth);
    } else if (found.kind == MLC_KIND_UNKNOWN && birth.origin == MLC_ORIGIN_REGISTERED) {
        // Anything else lies in the territory, where lacking a record only costs time.
        give_up_territory(Text::format("the driver did not describe the memory pinned at %p",
                                       pointer_to(birth.range.begin)));
    }
}

Allocation learn(Address address) {
    const Allocation known = glimpse(address);
    const Allocation found = describe_with(address, known);
    if (can_be_kept(found)) {
        admit(found, nullptr);
    } else if (found.kind != MLC_KIND_UNKNOWN) {
        const Lock lock(state_lock);
        drop_sketch(address);
        Record* stale = records.at(address);
        if (stale != nullptr && stale->id() == known.id && stale->is_standing()) bury(*stale);
    }
    return found;
}

Allocation adopt(Address address, Hint hint) {
    // Host memory may be unpinned meanwhile. Its record is in place before that can take effect.
    Allocation found;
    in_turn(address, [&] {
        found = describe(address, hint);
        if (found.exists() && cache::kMappable.contains(found.range)) admit(found, nullptr);
    });
    return found;
}

Allocation consult(Address address) {
    const Changes::Quiet quiet(changes);
    const Allocation known = glimpse(address);
    const Allocation found = confirm_or_describe(address, known);
    if (!mode().frees_complete()) return found.without_promise();
    if (found.kind == MLC_KIND_UNKNOWN || found.id == known.id ||
        (known.id == 0 && !can_be_kept(found))) {
        return found;
    }

    const Lock lock(state_lock);
    // Its free has yet to return, but its regions must not be taken for its successor's.
    if (const Record* gone = records.at(address);
        gone != nullptr && gone->id() == known.id && gone->state() == State::kDying) {
        expire_regions_over(*gone);
    }
    if (quiet.unbroken()) {
        const Range range = found.exists() ? found.range : Range::at(address, 1);
        records.for_each(range, [](Record& old) MLC_REQUIRES(state_lock) {
            if (old.state() == State::kLingering) records.erase(old);
        });
        keep(found);
    }
    // The end of a context announces only what has a record. Pool memory outlives it.
    const bool promised = records.at(address) != nullptr || found.origin == MLC_ORIGIN_POOL;
    return promised ? found : found.without_promise();
}

void record_sketches(const event::Newcomer& listener) {
    while (const Address base = any_sketch()) {
        Allocation found;
        take_turn(Errand::kDescribe, Range::at(base, 1), [&] {
            found = describe(base, {MLC_ORIGIN_POOL, true});
        });
        // Whoever frees it or records it takes the sketch away first. But with nobody listening,
        // its successor could have put one back.
        if (!listener.still_wants(MLC_EVENT_ALLOC)) return;
        if (!drop_sketch(base) || found.range.begin != base) continue;
        // A sketch does not displace the tombstones of those who had its memory before.
        records.for_each(found.range, [](Record& old) MLC_REQUIRES(state_lock) {
            if (!old.is_standing()) bury(old);
        });
        keep(found);
    }
}

}  // namespace mlc::cuda
