// A subscriber that writes down every allocation event, and what the driver said at that moment.
#pragma once

#include <mutex>
#include <vector>

#include "memlocus.h"
#include "tools/check/compare.hpp"

namespace mlc::test {

struct Noted {
    mlc_event_type_t type;
    bool late;
    tools::DevicePointer base;
    std::size_t length;
    mlc_info_t info;
    mlc_kind_t driver_kind;
};

class Journal {
  public:
    explicit Journal(const tools::Driver& driver) : driver_(driver) {}

    mlc_status_t subscribe() {
        mlc_subscription_attr_t attr{};
        attr.struct_size = sizeof attr;
        attr.handler = note;
        attr.arg = this;
        attr.events = MLC_EVENT_ALLOC | MLC_EVENT_FREE;
        mlc_subscription_t subscription{};
        return mlc_subscribe(&attr, &subscription);
    }

    std::size_t size() const {
        const std::lock_guard lock(mutex_);
        return events_.size();
    }

    // The runtime allocates for itself too, hence the filter: the events from position `since` on
    // that overlap the buffer, and any earlier ones that carry its id.
    std::vector<Noted> about(const tools::Buffer& buffer, std::size_t since, uint64_t id) const {
        const std::lock_guard lock(mutex_);
        std::vector<Noted> found;
        for (std::size_t position = 0; position < events_.size(); ++position) {
            const Noted& event = events_[position];
            const bool overlaps =
                event.base <= buffer.last() && buffer.base < event.base + event.length;
            if (position >= since ? overlaps : event.info.id == id) found.push_back(event);
        }
        return found;
    }

  private:
    static void note(const mlc_event_t* event, void* self) {
        Journal& journal = *static_cast<Journal*>(self);
        const tools::DevicePointer base = tools::as_address(event->base);
        const mlc_kind_t driver_kind = journal.driver_kind(base);
        const std::lock_guard lock(journal.mutex_);
        journal.events_.push_back({event->type, (event->flags & MLC_EVENT_FLAG_LATE) != 0, base,
                                   event->length, *event->info, driver_kind});
    }

    mlc_kind_t driver_kind(tools::DevicePointer address) const {
        try {
            return tools::ask_driver(driver_, address).kind;
        } catch (const tools::Failure&) {
            return MLC_KIND_UNKNOWN;  // nothing may be thrown through memlocus
        }
    }

    const tools::Driver& driver_;
    mutable std::mutex mutex_;
    std::vector<Noted> events_;
};

}  // namespace mlc::test
