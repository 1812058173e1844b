#include "track/pinning.hpp"

#include "cache/regions.hpp"
#include "track/alloc.hpp"
#include "track/free.hpp"

namespace mlc::track {
namespace {

using cache::records;

bool is_pin_wanted(Range range) MLC_REQUIRES(state_lock) {
    for (Range rest = range; const cache::Region* region = cache::regions.next_innermost(rest);) {
        for (; region != nullptr; region = region->parent()) {
            if (region->wants_pin) return true;
        }
    }
    return false;
}

// The range of the next allocation in `rest` that we pinned, or none. `rest` moves past it.
Range next_pinned_by_us(Range& rest) MLC_EXCLUDES(state_lock) {
    const Lock lock(state_lock);
    while (const Record* record = records.first_within(rest)) {
        rest.begin = record->range().end;
        if (tracking(*record).pinned_by_us) return record->range();
    }
    return {};
}

bool is_unwanted_pin(Range range) MLC_EXCLUDES(state_lock) {
    const Lock lock(state_lock);
    const Record* record = records.at(range.begin);
    return record != nullptr && record->range() == range && tracking(*record).pinned_by_us &&
           !is_pin_wanted(range);
}

// Our own calls pass through no import slot, so the cache is told by hand.
void unpin(Address base) MLC_EXCLUDES(state_lock) {
    // It is gone already if the driver has shut down, or this is a forked child.
    bool unpinned = false;
    if (backend::id_at(base) != 0) {
        free_allocation(base, Outcome::kFreed, [&] { return unpinned = backend::unpin(base); });
    }
    if (unpinned) return;
    const Lock lock(state_lock);
    if (Record* record = records.at(base)) tracking(*record).pinned_by_us = false;
}

}  // namespace

mlc_status_t pin(Range range) {
    if (const mlc_status_t status = backend::pin(range); status != MLC_OK) return status;
    const Allocation found = insert_for_region(range.begin, {MLC_ORIGIN_REGISTERED, true});
    {
        const Lock lock(state_lock);
        if (Record* record = find_record(range.begin, found.id)) {
            tracking(*record).pinned_by_us = true;
            return MLC_OK;
        }
    }
    unpin(range.begin);
    return found.exists() ? MLC_ERR_NO_MEMORY : MLC_ERR_DRIVER;
}

void release_pins(Range range) {
    for (Range pinned; !(pinned = next_pinned_by_us(range)).empty();) {
        const PinTurn turn(pinned);
        if (is_unwanted_pin(pinned)) unpin(pinned.begin);
    }
}

}  // namespace mlc::track
