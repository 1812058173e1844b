// An allocation's event: prepared under the lock, with the change that it reports, and raised
// after.
#pragma once

#include <optional>

#include "cache/records.hpp"
#include "event/subscriptions.hpp"

namespace mlc::cuda {

class Announcement {
  public:
    // To those who have not been told of it.
    void prepare_alloc(cache::Record& record) MLC_REQUIRES(state_lock) {
        prepare_alloc(record, event::audience_for(MLC_EVENT_ALLOC, record.told), 0);
    }

    void prepare_alloc(cache::Record& record, event::Audience audience, std::uint32_t flags)
        MLC_REQUIRES(state_lock) {
        record.told |= audience.members;
        prepare(MLC_EVENT_ALLOC, record, audience, flags);
    }

    void prepare_free(cache::Record& record, std::uint32_t flags) MLC_REQUIRES(state_lock) {
        prepare(MLC_EVENT_FREE, record,
                event::audience_for_end(MLC_EVENT_FREE, MLC_EVENT_ALLOC, record.told), flags);
        record.told = 0;
    }

    void raise() const MLC_EXCLUDES(state_lock) {
        if (allocation_) raise_to_audience();
    }

  private:
    void prepare(mlc_event_type_t type, const cache::Record& record, event::Audience audience,
                 std::uint32_t flags) {
        audience_ = audience;
        type_ = type;
        flags_ = flags;
        if (audience) allocation_ = record.allocation();
    }

    void raise_to_audience() const MLC_EXCLUDES(state_lock) {
        const mlc_info_t info = allocation_->to_info(allocation_->range.begin);
        event::raise(audience_, {type_, flags_, allocation_->range, &info});
    }

    event::Audience audience_;
    mlc_event_type_t type_{};
    std::uint32_t flags_ = 0;
    std::optional<cache::Allocation> allocation_;
};

}  // namespace mlc::cuda
