// A subscription that holds what it hears to the promises of MLC_SUBSCRIBE_REPLAY.
#pragma once

#include <mutex>
#include <set>

#include "memlocus.h"
#include "tools/check/driver.hpp"
#include "track/verdict.hpp"

namespace mlc::soak {

class Witness {
  public:
    bool listening() const { return handle_.value != 0; }

    // Only one that asks for beginnings can be held to hearing them.
    void subscribe(std::uint32_t events) {
        hears_beginnings_ = (events & MLC_EVENT_ALLOC) != 0;
        expected_ = true;
        const mlc_subscription_attr_t attr{sizeof attr,          hear, this, events,
                                           MLC_SUBSCRIBE_REPLAY, 0};
        expect(mlc_subscribe(&attr, &handle_) == MLC_OK, "a subscription", 0);
    }

    void unsubscribe() {
        expect(mlc_unsubscribe(handle_) == MLC_OK, "an end to a subscription", 0);
        expected_ = false;
        handle_ = {};
        const std::lock_guard lock(mutex_);
        live_.clear();
    }

  private:
    static void hear(const mlc_event_t* event, void* self) {
        static_cast<Witness*>(self)->judge(*event);
    }

    void judge(const mlc_event_t& event) {
        const auto base = tools::as_address(event.base);
        if (event.info != nullptr && hears_beginnings_) {
            const bool of_region = (event.type & (MLC_EVENT_ALLOC | MLC_EVENT_FREE)) == 0;
            const std::pair name(of_region, of_region ? event.info->region.value : event.info->id);
            const std::lock_guard lock(mutex_);
            if ((event.type & (MLC_EVENT_ALLOC | MLC_EVENT_REGION_BEGIN)) != 0) {
                expect(live_.insert(name).second, "a beginning heard only once", base);
            } else {
                expect(live_.erase(name) == 1,
                       of_region ? "a region's beginning before its end"
                                 : "an allocation before its free",
                       base);
            }
        }
        expect(expected_, "no call once mlc_unsubscribe has returned", base);
    }

    mlc_subscription_t handle_{};
    // Plain, so that ThreadSanitizer checks that subscribing orders them with the handler's calls.
    bool expected_ = false;
    bool hears_beginnings_ = false;
    std::mutex mutex_;
    std::set<std::pair<bool, std::uint64_t>> live_;
};

}  // namespace mlc::soak
