#include "api/lifetime.hpp"

#include <atomic>

#include "cuda/attach.hpp"
#include "event/subscriptions.hpp"
#include "memlocus.h"
#include "report/output.hpp"

namespace {

constinit std::atomic<long> users{0};

}  // namespace

bool mlc::api::initialized() { return users.load() > 0; }

mlc_status_t mlc_init() {
    mlc::cuda::attach();
    ++users;
    if (mlc::report::start_as_configured()) ++users;  // its subscriptions last to the end
    return MLC_OK;
}

void mlc_finalize() {
    // Another thread may initialise again and subscribe meanwhile; that subscription is to stay.
    const mlc::event::Audience subscribed = mlc::event::everyone();
    long before = users.load();
    while (before > 0 && !users.compare_exchange_weak(before, before - 1)) {
    }
    if (before == 1) mlc::event::unsubscribe(subscribed);
}
