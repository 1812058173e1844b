#include "api/lifetime.hpp"
#include "api/sized.hpp"
#include "config/options.hpp"
#include "cuda/attach.hpp"
#include "event/subscriptions.hpp"
#include "memlocus.h"
#include "track/replay.hpp"

namespace {

constexpr uint32_t kEvents = MLC_EVENT_ALLOC | MLC_EVENT_FREE | MLC_EVENT_TERRITORY_GAIN |
                             MLC_EVENT_TERRITORY_LOSS | MLC_EVENT_REGION_BEGIN |
                             MLC_EVENT_REGION_END;
constexpr uint32_t kFlags = MLC_SUBSCRIBE_REPLAY;

}  // namespace

mlc_status_t mlc_subscribe(const mlc_subscription_attr_t* attr, mlc_subscription_t* subscription) {
    mlc_subscription_attr_t request{};
    if (const mlc_status_t status = mlc::api::copy_in(attr, request); status != MLC_OK)
        return status;
    if (subscription == nullptr || request.handler == nullptr || request.events == 0 ||
        (request.events & ~kEvents) != 0 || (request.flags & ~kFlags) != 0) {
        return MLC_ERR_INVALID_ARGUMENT;
    }
    if (!mlc::api::initialized()) return MLC_ERR_NOT_INITIALIZED;
    if (!mlc::options().events) return MLC_ERR_UNSUPPORTED;

    mlc::cuda::attach_if_driver_arrived();
    const auto handle = mlc::track::subscribe(request);
    if (!handle) return MLC_ERR_LIMIT;
    *subscription = *handle;
    return MLC_OK;
}

mlc_status_t mlc_unsubscribe(mlc_subscription_t subscription) {
    return mlc::event::unsubscribe(subscription) ? MLC_OK : MLC_ERR_STALE_HANDLE;
}
