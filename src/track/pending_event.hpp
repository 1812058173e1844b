// An event is prepared under the lock, together with the change that it reports, and raised after
// the lock has been released.
#pragma once

#include <optional>

#include "track/record.hpp"

namespace mlc::track {

inline event::Audience audience_for_free(const Record& record) MLC_REQUIRES(state_lock) {
    const event::Members told = tracking(record).told;
    return state_of(record) == State::kStale && !is_in_map(record)
               ? event::audience_for(MLC_EVENT_FREE, ~told)
               : event::audience_for_end(MLC_EVENT_FREE, MLC_EVENT_ALLOC, told);
}

class PendingEvent {
  public:
    // Most are never prepared. With `= default`, GCC would clear all of each one.
    PendingEvent() {}

    // Whether it has been prepared, and anybody is to hear it.
    explicit operator bool() const { return static_cast<bool>(audience_); }

    // To those who have not been told of the allocation.
    void prepare_alloc(Record& record) MLC_REQUIRES(state_lock) {
        prepare_alloc(record, event::audience_for(MLC_EVENT_ALLOC, tracking(record).told), 0);
    }

    void prepare_alloc(Record& record, event::Audience audience, std::uint32_t flags)
        MLC_REQUIRES(state_lock) {
        tracking(record).told |= audience.members;
        if (audience) prepare(MLC_EVENT_ALLOC, flags, audience, record.allocation());
    }

    void prepare_free(Record& record, std::uint32_t flags) MLC_REQUIRES(state_lock) {
        const event::Audience audience = audience_for_free(record);
        tracking(record).told = 0;
        if (audience) prepare(MLC_EVENT_FREE, flags, audience, record.allocation());
    }

    void prepare(mlc_event_type_t type, std::uint32_t flags, event::Audience audience,
                 const Allocation& allocation) {
        prepare(type, flags, audience, allocation.range,
                allocation.to_info(allocation.range.begin));
    }

    void prepare(mlc_event_type_t type, std::uint32_t flags, event::Audience audience, Range range,
                 const std::optional<mlc_info_t>& info) {
        audience_ = audience;
        event_ = {type, flags, range, nullptr};
        info_ = info;
    }

    void raise() MLC_EXCLUDES(state_lock) {
        if (!audience_) return;
        event_.info = info_ ? &*info_ : nullptr;
        event::raise(audience_, event_);
    }

  private:
    event::Audience audience_;
    event::Event event_{};
    std::optional<mlc_info_t> info_;
};

}  // namespace mlc::track
