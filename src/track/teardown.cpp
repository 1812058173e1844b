#include "track/teardown.hpp"

#include "track/mode.hpp"
#include "track/record_states.hpp"

namespace mlc::track {
namespace {

using Filter = GroupSearch::Filter;

void begin_teardown(Call& call, bool bypass_cache) MLC_EXCLUDES(state_lock) {
    const Lock lock(state_lock);
    call.begin();
    call.begin_teardown(bypass_cache);
}

std::size_t count_members(GroupSearch search, Filter filter) MLC_EXCLUDES(state_lock) {
    const Lock lock(state_lock);
    std::size_t members = 0;
    search.for_each([&](const Group& group) { members += filter(group.key) ? group.members : 0; });
    return members;
}

// For what the call will certainly free.
void announce_frees(Call& call, GroupSearch search, Filter filter, std::size_t most = SIZE_MAX)
    MLC_EXCLUDES(state_lock) {
    for (; most > 0; --most) {
        PendingEvent event;
        {
            const Lock lock(state_lock);
            Record* record = search.next_live_record(filter);
            if (record == nullptr) return;
            begin_free(call, *record, event);
        }
        event.raise();
    }
}

// For what it may free, one allocation independently of the next.
void distrust(Call& call, GroupSearch search, Filter filter) MLC_EXCLUDES(state_lock) {
    const Lock lock(state_lock);
    while (Record* record = search.next_live_record(filter)) {
        set_state(*record, State::kUnverified, &call);
    }
}

// For what it may have freed, a whole group at a time. The oldest record stands for its group: if
// that has outlived the call, so have the others, even where a new context has the old handle.
void sample(Call& call, GroupSearch search, Filter filter) MLC_EXCLUDES(state_lock) {
    const Lock lock(state_lock);
    call.leave_driver();
    search.for_each([&](Group& group) MLC_REQUIRES(state_lock) {
        Record* oldest = group.live.first();
        if (oldest != nullptr && filter(group.key)) set_state(*oldest, State::kSampled, &call);
    });
}

void distrust_unknown_owners(Call& call) MLC_EXCLUDES(state_lock) {
    distrust(call, GroupSearch::near_unknown_owners(),
             [](const GroupKey& key) { return key.has_unknown_owner(); });
}

void announce_frees_of_owner(Call& call, const void* handle) MLC_EXCLUDES(state_lock) {
    if (handle == nullptr) return;
    announce_frees(call, GroupSearch::near_owner(handle),
                   [&](const GroupKey& key) { return key.owner.handle == handle; });
}

void check_after_context_end(Call& call) MLC_EXCLUDES(state_lock) {
    distrust_unknown_owners(call);
    sample(call, GroupSearch::everywhere(), [](const GroupKey& /*key*/) { return true; });
}

bool tear_down(Call& call, Forward forward) MLC_EXCLUDES(state_lock) {
    call.exclude_descriptions();
    return forward();
}

Outcome outcome_of(bool succeeded) { return succeeded ? Outcome::kFreed : Outcome::kFailed; }

}  // namespace

void destroy_owners(std::span<void* const> handles, Forward forward) {
    Call call(Call::Type::kFree);
    begin_teardown(call, false);
    for (const void* handle : handles) announce_frees_of_owner(call, handle);
    distrust_unknown_owners(call);
    finish_call(call, outcome_of(tear_down(call, forward)));
}

void destroy_library(void* library, Forward forward) {
    Call call(Call::Type::kFree);
    begin_teardown(call, false);
    announce_frees_of_owner(call, library);
    distrust_unknown_owners(call);
    distrust(call, GroupSearch::everywhere(),
             [](const GroupKey& key) { return key.owner.is_module; });
    finish_call(call, outcome_of(tear_down(call, forward)));
}

// A pool's own allocations outlive it. The driver does not promise that of imported ones, and an
// import that is older than the hooks looks like an allocation.
void destroy_pool(void* pool, Forward forward) {
    const auto is_of_pool = [&](const GroupKey& key) { return key.owner.handle == pool; };
    Call call(Call::Type::kFree);
    begin_teardown(call, false);
    distrust(call, GroupSearch::near_owner(pool), [&](const GroupKey& key) {
        return is_of_pool(key) && key.origin == MLC_ORIGIN_POOL_IMPORT;
    });
    const bool destroyed = tear_down(call, forward);
    sample(call, GroupSearch::near_owner(pool), is_of_pool);
    finish_call(call, outcome_of(destroyed));
}

void destroy_context(void* context, Forward forward) {
    Call call(Call::Type::kFree);
    begin_teardown(call, true);
    if (context != nullptr) {
        // Counted first, as handlers may keep allocating in it. What they add is announced late.
        const auto is_its_own = [&](const GroupKey& key) { return key.context == context; };
        const GroupSearch search = GroupSearch::everywhere();
        announce_frees(call, search, is_its_own, count_members(search, is_its_own));
    }
    const bool destroyed = tear_down(call, forward);
    check_after_context_end(call);
    finish_call(call, outcome_of(destroyed));
}

// No context ends without unmapping something, and if this thread does, note_unmap begins the
// teardown. That is better evidence than `is_active`, since another thread may make the context
// anew. The driver is asked only if it may have unmapped elsewhere, or unseen.
void release_context(FunctionRef<bool()> is_active, Forward forward) {
    Call call(Call::Type::kRelease);
    {
        const Lock lock(state_lock);
        call.begin();
    }
    tear_down(call, forward);
    {
        const Lock lock(state_lock);
        if (call.disturbances() == 0 && mode().territory_proven) return call.end();
    }
    const bool survived = is_active();
    {
        const Lock lock(state_lock);
        if (survived && !call.is_tearing_down()) return call.end();
        call.begin_teardown(true);
    }
    check_after_context_end(call);
    finish_call(call);
}

}  // namespace mlc::track
