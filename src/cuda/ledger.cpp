#include "cuda/ledger.hpp"

#include "cuda/announcement.hpp"
#include "cuda/describe.hpp"
#include "cuda/mode.hpp"

namespace mlc::cuda {
namespace {

using cache::Allocation;
using cache::Record;
using cache::records;
using cache::State;

alignas(kCacheLine) constinit Shared<std::uint64_t> changes;

bool can_be_kept(const Allocation& allocation) {
    return (allocation.capabilities & MLC_CAP_CACHEABLE) != 0 &&
           cache::kMappable.contains(allocation.range);
}

// The driver's answer, less the promise of a free event.
Allocation without_promise(Allocation allocation) {
    allocation.capabilities &= ~MLC_CAP_CACHEABLE;
    return allocation;
}

Record* insert_live(const Allocation& allocation) MLC_REQUIRES(state_lock) {
    return records.insert(mode().frees_complete() ? allocation : without_promise(allocation),
                          State::kLive);
}

bool answers_for(const Record& record, const Allocation& allocation) MLC_REQUIRES(state_lock) {
    return record.state() != State::kSketch && record.id() == allocation.id;
}

// Empties `range` for a new allocation. Whatever is recorded there has gone, seen or unseen. May
// release the lock. Returns the record of `allocation` instead, if it finds one.
Record* make_room(const Allocation& allocation) MLC_REQUIRES(state_lock) {
    while (Record* old = records.first_within(allocation.range)) {
        if (answers_for(*old, allocation)) return old;
        if (old->state() == State::kDead && !event::inside_handler()) {
            let_others_run();  // its free must be heard before our allocation
        } else {
            bury(*old);
        }
    }
    return nullptr;
}

void lose_track(Range range) {
    give_up_territory(
        Text::format("there is no memory to record the allocation at %p", pointer_to(range.begin)));
}

// `birth` is null when no hook saw it begin.
void admit(const Allocation& allocation, const Birth* birth) MLC_EXCLUDES(state_lock) {
    Announcement announcement;
    Record* record = nullptr;
    {
        const Lock lock(state_lock);
        record = make_room(allocation);
        note_change();
        if (record != nullptr && birth != nullptr && !record->is_standing()) {
            records.erase(*record);  // an import, opened again while it was being closed
            record = nullptr;
        }
        if (record == nullptr) {
            record = insert_live(allocation);
        } else if (birth != nullptr && record->origin() == MLC_ORIGIN_IPC_IMPORT) {
            ++record->reopened;
        }
        if (record != nullptr && birth != nullptr) {
            record->set_origin(allocation.origin);
            if (birth->owner != nullptr) record->owner = birth->owner;
            announcement.prepare_alloc(*record);
        }
    }
    if (record == nullptr) lose_track(allocation.range);
    announcement.raise();
}

enum class Sketching { kUnlessHeard, kRegardless };

// False if someone is listening, and needs more than a sketch.
bool sketch(const Birth& birth, Sketching when) MLC_EXCLUDES(state_lock) {
    const Allocation allocation{
        .range = birth.range, .kind = MLC_KIND_UNKNOWN, .origin = birth.origin};
    {
        const Lock lock(state_lock);
        make_room(allocation);
        if (when == Sketching::kUnlessHeard && event::audience_for(MLC_EVENT_ALLOC)) return false;
        note_change();
        if (!cache::kMappable.contains(birth.range)) return true;
        if (records.insert(allocation, State::kSketch) != nullptr) return true;
    }
    lose_track(birth.range);
    return true;
}

// Records it if nothing is in the way. Failing is harmless: the driver will be asked again.
void keep(const Allocation& found) MLC_REQUIRES(state_lock) {
    if (can_be_kept(found) && records.first_within(found.range) == nullptr) {
        insert_live(found);
    }
}

// What the record at an address knows, whatever its state.
struct Glimpse {
    bool exists = false;
    std::uint64_t id = 0;
    mlc_origin_t origin = MLC_ORIGIN_UNKNOWN;
};

Glimpse glimpse(Address address) {
    return cache::read([&] {
        const Record* record = records.at(address);
        return record != nullptr ? Glimpse{true, record->id(), record->origin()} : Glimpse{};
    });
}

// Asks the driver, and adds what only the hook that made the record could know.
Allocation describe_with(Address address, const Glimpse& known) {
    Allocation found = describe(address);
    if (found.exists() && known.exists && found.origin != MLC_ORIGIN_GRAPH &&
        (known.id == found.id || known.id == 0)) {
        found.origin = known.origin;
    }
    return found;
}

}  // namespace

void note_change() { changes.store(changes.load() + 1); }

std::uint64_t change_count() { return changes.load(); }

void bury(Record& record) {
    if (record.state() != State::kLive && record.state() != State::kSuspect) {
        records.erase(record);
        return;
    }
    const Allocation gone = record.allocation();
    Announcement announcement;
    announcement.prepare_free(record, MLC_EVENT_FLAG_LATE);
    records.set_state(record, State::kDead);
    state_lock.unlock();
    announcement.raise();
    state_lock.lock();
    Record* still = records.at(gone.range.begin);
    if (still != nullptr && answers_for(*still, gone)) records.erase(*still);
    note_change();
}

void began(const Birth& birth) {
    if (birth.range.empty()) return;
    note_driver_in_use();
    // A stream-ordered allocation takes so little time that one query would show. Most are never
    // looked up, so the question is left to whoever first needs the answer.
    if (birth.origin == MLC_ORIGIN_POOL && sketch(birth, Sketching::kUnlessHeard)) return;

    const Allocation found = describe(birth.range.begin, {birth.origin, true});
    if (found.kind == MLC_KIND_UNKNOWN) {
        sketch(birth, Sketching::kRegardless);
    } else if (can_be_kept(found)) {
        admit(found, &birth);
    }
}

Allocation learn(Address address) {
    const Glimpse known = glimpse(address);
    const Allocation found = describe_with(address, known);
    if (can_be_kept(found)) {
        admit(found, nullptr);
    } else if (known.exists && found.kind != MLC_KIND_UNKNOWN) {
        const Lock lock(state_lock);
        Record* stale = records.at(address);
        if (stale != nullptr && stale->id() == known.id && stale->is_standing()) bury(*stale);
    }
    return found;
}

void confirm(Address base) {
    const Glimpse known = glimpse(base);
    const Allocation found = describe_with(base, known);
    if (found.kind == MLC_KIND_UNKNOWN) return;
    const Lock lock(state_lock);
    Record* record = records.at(base);
    if (record == nullptr || !record->is_standing() || record->id() != known.id) return;
    if (answers_for(*record, found)) {
        records.set_state(*record, State::kLive);
    } else if (record->state() == State::kSketch) {
        records.erase(*record);
        keep(found);
    } else {
        bury(*record);
    }
}

Allocation consult(Address address) {
    const std::uint64_t changes_before = change_count();
    const Glimpse known = glimpse(address);
    const Allocation found = describe_with(address, known);
    if (!mode().frees_complete()) return without_promise(found);
    const bool recorded = known.exists && found.exists() && known.id == found.id;
    if (found.kind == MLC_KIND_UNKNOWN || recorded || !(known.exists || can_be_kept(found))) {
        return found;
    }

    // Had anything begun or ended since the question, this could cache a dead buffer for ever.
    const Lock lock(state_lock);
    if (change_count() == changes_before && !in_doubt()) {
        const Range range = found.exists() ? found.range : Range::at(address, 1);
        records.for_each(range, [](Record& old) MLC_REQUIRES(state_lock) {
            if (old.state() == State::kSketch || old.state() == State::kLingering) {
                records.erase(old);
            }
        });
        keep(found);
    }
    // A teardown announces only what has a record.
    return records.at(address) != nullptr ? found : without_promise(found);
}

}  // namespace mlc::cuda
