#include "track/invariants.hpp"

#include "cache/fast_path.hpp"
#include "track/groups.hpp"
#include "track/in_flight.hpp"
#include "track/mode.hpp"

namespace mlc::track {
namespace {

using cache::records;

struct Counts {
    std::size_t listed = 0;    // in the list of a group or a call
    std::size_t unmapped = 0;  // of those, not in the map
};

// NOLINTBEGIN(clang-analyzer-deadcode.DeadStores): only a debug build reads them
void check_record(const Record& record) MLC_REQUIRES(state_lock) {
    const State state = state_of(record);
    const Allocation allocation = record.allocation();
    const GroupKey& key = group_of(record).key;
    MLC_ASSERT(state != State::kNew && state != State::kRemoved);
    MLC_ASSERT(allocation.exists() && allocation.kind > MLC_KIND_HOST);
    MLC_ASSERT(record.is_visible() == is_believed(state));
    MLC_ASSERT(is_held(state) == (holder_of(record) != nullptr));
    MLC_ASSERT((state == State::kLive) == (tracking(record).list == &group_of(record).live));
    MLC_ASSERT(key.context == allocation.context && key.device == allocation.device);
    MLC_ASSERT(owes_free_event(state) || tracking(record).told == 0);
    MLC_ASSERT(!tracking(record).pinned_by_us || allocation.kind == MLC_KIND_PINNED);
}

void check_list(const Record* first, Counts& counts) MLC_REQUIRES(state_lock) {
    arena::Offset previous = 0;
    for (const Record* record = first; record != nullptr; record = RecordList::after(*record)) {
        check_record(*record);
        MLC_ASSERT(tracking(*record).list == tracking(*first).list);
        MLC_ASSERT(tracking(*record).previous == previous);
        previous = arena::offset_of(record);
        ++counts.listed;
        if (records.at(record->range().begin) == record) continue;
        MLC_ASSERT(state_of(*record) == State::kStale || state_of(*record) == State::kAnnouncing);
        ++counts.unmapped;
    }
}
// NOLINTEND(clang-analyzer-deadcode.DeadStores)

}  // namespace

std::size_t check_invariants(Range in_use) {
    Counts counts;
    std::size_t members = 0;
    GroupSearch::everywhere().for_each([&](const Group& group) MLC_REQUIRES(state_lock) {
        MLC_ASSERT(group.members > 0);
        members += group.members;
        check_list(group.live.first(), counts);
    });

    bool any_bypass = false;
    for_each_call([&](const Call& call) MLC_REQUIRES(state_lock) {
        any_bypass |= call.bypasses_cache();
        MLC_ASSERT(call.first_record() == nullptr || holder_of(*call.first_record()) == &call);
        check_list(call.first_record(), counts);
    });
    MLC_ASSERT(mode().bypassed == any_bypass);

    std::size_t mapped = 0;
    std::size_t unlisted = 0;
    records.for_each(in_use, [&](const Record& record) MLC_REQUIRES(state_lock) {
        check_record(record);
        MLC_ASSERT(records.at(record.range().end - 1) == &record);
        ++mapped;
        if (state_of(record) == State::kFreeQueued) ++unlisted;
    });

    // No record has been lost by the map, the lists or the groups.
    MLC_ASSERT(members == mapped + counts.unmapped);
    MLC_ASSERT(members == counts.listed + unlisted);

    MLC_ASSERT(cache::fast_path_agrees_with_maps(in_use));
    return members;
}

}  // namespace mlc::track
