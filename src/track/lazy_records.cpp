#include "track/lazy_records.hpp"

#include "base/log.hpp"
#include "cache/address_set.hpp"
#include "cache/records.hpp"
#include "event/subscriptions.hpp"

namespace mlc::track {
namespace {

constinit cache::AddressSet lazy_records MLC_GUARDED_BY(state_lock);

}  // namespace

bool add_lazy_record(Range range) {
    if (event::audience_for(MLC_EVENT_ALLOC) || cache::records.at(range.begin) != nullptr ||
        !lazy_records.insert(range.begin, range.length())) {
        return false;
    }
    MLC_TRACE_LOG("lazy record %p+%zu: added", pointer_to(range.begin), range.length());
    return true;
}

std::size_t take_lazy_record(Address base) {
    const std::size_t length = lazy_records.erase(base);
    if (length != 0) MLC_TRACE_LOG("lazy record %p+%zu: removed", pointer_to(base), length);
    return length;
}

bool is_in_lazy_record(Address address) { return lazy_records.covers(address); }

Address any_lazy_record() { return lazy_records.any(); }

}  // namespace mlc::track
