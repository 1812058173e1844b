#include "track/territory.hpp"

#include "base/log.hpp"
#include "base/os.hpp"
#include "cache/territory.hpp"
#include "track/mode.hpp"
#include "track/record_states.hpp"

namespace mlc::track {
namespace {

using cache::records;
using cache::territory;

// A record that is still believed has outlived a free that no hook announced. It stops answering
// now, and its holder checks it once the driver has returned.
void note_unmapped_records(Range range) MLC_REQUIRES(state_lock) {
    bool any_believed = false;
    records.for_each(range, [&](const Record& record) MLC_REQUIRES(state_lock) {
        any_believed |= is_believed(state_of(record));
    });
    Call& call = note_unmap(range, any_believed);
    records.for_each(range, [&](Record& record) MLC_REQUIRES(state_lock) {
        Call* holder = holder_of(record);
        if (is_believed(state_of(record))) {
            set_state(record, State::kUnverified, holder != nullptr ? holder : &call);
        } else if (holder != nullptr) {
            holder->disturb();
        } else {
            mark_gone(record, call);
        }
    });
}

}  // namespace

void add_territory(Range range) {
    const os::KeepErrno keep_errno;
    event::Audience audience;
    bool recorded = false;
    {
        const Lock lock(state_lock);
        if (territory_is_everything()) return;
        MLC_TRACE_LOG("territory %p+%zu: added", pointer_to(range.begin), range.length());
        recorded = territory.add(range);
        audience = event::audience_for(MLC_EVENT_TERRITORY_GAIN);
    }
    if (!recorded) return give_up_territory(Text::format("there is no memory for the territory"));
    event::raise(audience, {MLC_EVENT_TERRITORY_GAIN, 0, range, nullptr});
}

void remove_territory(Range range) {
    const os::KeepErrno keep_errno;
    event::Audience audience;
    {
        const Lock lock(state_lock);
        note_unmapped_records(range);
        if (territory_is_everything()) return;
        MLC_TRACE_LOG("territory %p+%zu: removed", pointer_to(range.begin), range.length());
        territory.remove(range);
        audience = event::audience_for(MLC_EVENT_TERRITORY_LOSS);
    }
    event::raise(audience, {MLC_EVENT_TERRITORY_LOSS, 0, range, nullptr});
}

void distrust_records_in(Range range) {
    const Lock lock(state_lock);
    note_unmapped_records(range);
}

void check_in_territory(Range range) {
    if (range.empty() || !cache::kMappable.contains(range) || !mode().territory_proven) return;
    if (cache::read(
            [&] { return territory.contains(range.begin) && territory.contains(range.end - 1); })) {
        return;
    }
    give_up_territory(Text::format("the driver allocated %p outside the address space it mapped",
                                   pointer_to(range.begin)));
}

}  // namespace mlc::track
