#include "track/lazy_records.hpp"

#include "cache/address_set.hpp"
#include "cache/records.hpp"
#include "track/changes.hpp"
#include "cuda/describe.hpp"
#include "track/mode.hpp"
#include "track/in_flight.hpp"
#include "event/subscriptions.hpp"

namespace mlc::cuda {
namespace {

constinit cache::AddressSet sketches MLC_GUARDED_BY(state_lock);

[[gnu::noinline]] void announce_free(Address base, event::Audience audience) {
    const cache::Allocation found = describe(base, {MLC_ORIGIN_POOL, true});
    if (found.origin != MLC_ORIGIN_POOL) return;  // its stream was being captured
    const mlc_info_t info =
        (mode().frees_complete() ? found : found.without_promise()).to_info(base);
    event::raise(audience, {MLC_EVENT_FREE, 0, found.range, &info});
}

}  // namespace

bool sketch(Range range) {
    const Lock lock(state_lock);
    return !event::audience_for(MLC_EVENT_ALLOC) && cache::records.at(range.begin) == nullptr &&
           sketches.insert(range.begin, range.length());
}

bool drop_sketch(Address base) { return sketches.erase(base) != 0; }

Address any_sketch() { return sketches.any(); }

std::size_t free_sketched(Address base, FunctionRef<void()> free) {
    const Lock lock(state_lock);
    // Only a record can say who has been told of the allocation.
    const std::size_t length = event::audience_for(MLC_EVENT_ALLOC) ? 0 : sketches.erase(base);
    if (length == 0) return 0;
    // It leaves no tombstone, so it counts as a change for as long as it lasts.
    changes.begin();
    if (const event::Audience audience = event::audience_for(MLC_EVENT_FREE)) {
        state_lock.unlock();
        announce_free(base, audience);
        state_lock.lock();
    }
    take_turn(Errand::kFree, Range::at(base, length), free);
    changes.end();
    return length;
}

}  // namespace mlc::cuda
