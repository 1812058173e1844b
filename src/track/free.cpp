#include "track/free.hpp"

#include "cache/territory.hpp"
#include "track/pending_event.hpp"
#include "track/changes.hpp"
#include "track/identity.hpp"
#include "track/alloc.hpp"
#include "track/mode.hpp"
#include "track/region_events.hpp"

namespace mlc::cuda {
namespace {

using cache::Record;
using cache::records;
using cache::State;

constexpr std::size_t kSmallestMapping = std::size_t{2} << 20;

constinit std::uint32_t last_ticket MLC_GUARDED_BY(state_lock) = 0;
constinit std::uint64_t suspicions MLC_GUARDED_BY(state_lock) = 0;
constinit Shared<bool> any_suspects;

// Whether a free can be announced from this record as it is.
bool suffices(const Record* record) MLC_REQUIRES(state_lock) {
    if (record == nullptr) return false;
    return record->state() == State::kDying ||
           (record->state() == State::kLive && mode().frees_complete());
}

// The next record in `rest` that is selected. Moves `rest` past it.
Record* take_next(Range& rest, Selector select) MLC_REQUIRES(state_lock) {
    while (Record* record = records.first_within(rest)) {
        rest.begin = record->range().end;
        if (select(*record)) return record;
    }
    return nullptr;
}

}  // namespace

void Ending::mark(Record& record) {
    while (ticket_ == 0) ticket_ = ++last_ticket;
    const Range range = record.range();
    span_ = span_.empty()
                ? range
                : Range{std::min(span_.begin, range.begin), std::max(span_.end, range.end)};
    record.ticket = ticket_;
    records.set_state(record, State::kDying);
    changes.note();
}

void Ending::condemn(Address base) {
    Announcement announcement;
    {
        const Lock lock(state_lock);
        Record* record = records.at(base);
        if (!suffices(record)) {
            state_lock.unlock();
            learn(base);
            state_lock.lock();
            record = records.at(base);
        }
        // The driver refuses an interior pointer. A tombstone is that of an enclosing hook.
        if (record == nullptr || record->range().begin != base || !record->is_standing()) {
            return;
        }
        if (record->reopened > 0) {
            --record->reopened;
            return;
        }
        announcement.prepare_free(*record, 0);
        mark(*record);
    }
    announcement.raise();
}

void Ending::condemn_within(Range range, Selector select) {
    for (Range rest = range;;) {
        Announcement announcement;
        {
            const Lock lock(state_lock);
            Record* record = take_next(rest, [&](const Record& each) MLC_REQUIRES(state_lock) {
                return each.is_standing() && range.contains(each.range()) && select(each);
            });
            if (record == nullptr) return;
            announcement.prepare_free(*record, 0);
            mark(*record);
        }
        announcement.raise();
    }
}

void Ending::condemn_mappings(Range range) {
    const auto in_territory = [](Address address) {
        return cache::kMappable.contains(address) &&
               cache::read([&] { return cache::territory.contains(address); });
    };
    for (Address address = range.begin; address < range.end;) {
        const cache::Allocation found = learn(address);
        if (!found.exists() && !in_territory(address)) break;
        address = found.exists() ? found.range.end : address + kSmallestMapping;
    }
    condemn_within(range, [](const Record& record) { return record.origin() == MLC_ORIGIN_VMM; });
}

void Ending::condemn_all(Selector select) { condemn_within(cache::kMappable, select); }

void Ending::finish(Outcome outcome) {
    const auto is_ours = [&](const Record& record) MLC_REQUIRES(state_lock) {
        return record.state() == State::kDying && record.ticket == ticket_;
    };
    for (Range rest = span_; !rest.empty();) {
        Announcement announcement;
        {
            const Lock lock(state_lock);
            changes.note();
            Record* record = take_next(rest, is_ours);
            if (record == nullptr) return;

            bool survives = outcome == Outcome::kFailed;
            // The driver counts opens of a handle, and some may be older than the hooks.
            if (!survives && record->origin() == MLC_ORIGIN_IPC_IMPORT) {
                const Identity identity(*record);
                survives = identity.known_to_driver();
                changes.note();
                record = identity.record();
                if (record == nullptr || !is_ours(*record)) continue;
            }

            if (!survives) expire_regions_over(*record);
            if (survives) {
                records.set_state(*record, State::kLive);
                announcement.prepare_alloc(*record);
            } else if (outcome == Outcome::kQueued && record->origin() != MLC_ORIGIN_POOL) {
                records.set_state(*record, State::kLingering);
            } else {
                records.erase(*record);
            }
        }
        announcement.raise();
    }
}

Record* verify(Record& record) {
    const Identity identity(record);
    const std::uint64_t suspicions_before = suspicions;
    const bool survives = identity.known_to_driver();
    Record* still = identity.record();
    if (still == nullptr || !still->is_standing()) return nullptr;
    if (!survives) {
        bury(*still);
        return nullptr;
    }
    // If the driver has unmapped a record since it answered, this may be the one.
    if (still->state() == State::kSuspect && suspicions != suspicions_before) {
        any_suspects.store(true);
        return nullptr;
    }
    records.set_state(*still, State::kLive);
    return still;
}

void clear_tombstones(Range range) {
    const auto is_tombstone = [](const Record& record) MLC_REQUIRES(state_lock) {
        return record.state() == State::kDying;
    };
    while (const Record* record = take_next(range, is_tombstone)) {
        const Identity identity(*record);
        if (identity.known_to_driver()) continue;
        if (Record* still = identity.record(); still != nullptr && is_tombstone(*still))
            bury(*still);
    }
}

void sweep(Selector select) {
    {
        const Lock lock(state_lock);
        Range rest = cache::kMappable;
        while (Record* record = take_next(rest, select)) {
            if (record->is_standing()) verify(*record);
        }
    }
    announce_expired_regions();
}

void suspect(Range range) {
    changes.note();
    records.for_each(range, [](Record& record) MLC_REQUIRES(state_lock) {
        if (record.is_standing()) {
            records.set_state(record, State::kSuspect);
            ++suspicions;
            any_suspects.store(true);
        } else if (record.state() == State::kLingering) {
            records.erase(record);
        }
    });
}

void catch_up() {
    announce_expired_regions();
    if (!any_suspects.load()) return;
    any_suspects.store(false);
    sweep([](const Record& record)
              MLC_REQUIRES(state_lock) { return record.state() == State::kSuspect; });
}

}  // namespace mlc::cuda
