#include "cuda/sketches.hpp"

#include "cache/address_set.hpp"
#include "cache/records.hpp"
#include "cuda/changes.hpp"
#include "cuda/describe.hpp"
#include "cuda/mode.hpp"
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

bool sketch(Address base) {
    const Lock lock(state_lock);
    return !event::audience_for(MLC_EVENT_ALLOC) && cache::records.at(base) == nullptr &&
           sketches.insert(base);
}

bool drop_sketch(Address base) { return sketches.erase(base); }

Address any_sketch() { return sketches.any(); }

SketchedFree::SketchedFree(Address base) {
    event::Audience audience;
    {
        const Lock lock(state_lock);
        // Only a record can say who has been told of the allocation.
        if (event::audience_for(MLC_EVENT_ALLOC) || !sketches.erase(base)) return;
        changes.begin();
        begun_ = true;
        audience = event::audience_for(MLC_EVENT_FREE);
    }
    if (audience) announce_free(base, audience);
}

SketchedFree::~SketchedFree() {
    if (begun_) changes.end();
}

}  // namespace mlc::cuda
