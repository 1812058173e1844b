#include "api/sized.hpp"
#include "memlocus.h"
#include "route/refusals.hpp"
#include "route/route.hpp"
#include "track/lookup.hpp"

mlc_status_t mlc_route_get(const void* ptr, size_t length, const mlc_peer_t* peer,
                           mlc_route_t* route) {
    constexpr uint32_t kFlags = MLC_PEER_HAS_DEVICE | MLC_PEER_SAME_FABRIC;
    mlc_peer_t other{};
    if (const mlc_status_t status = mlc::api::copy_in(peer, other); status != MLC_OK) return status;
    if (!mlc::api::is_sized(route) || mlc::api::number_in(other.locality) > MLC_PEER_REMOTE ||
        (other.flags & ~kFlags) != 0) {
        return MLC_ERR_INVALID_ARGUMENT;
    }
    const mlc::Range range = mlc::Range::at(mlc::address_of(ptr), std::max<size_t>(length, 1));
    if (range.empty()) return MLC_ERR_RANGE_WRAPS;

    const mlc::cache::Allocation first = mlc::track::look_up(range.begin);
    const mlc_status_t extent = mlc::track::check_extent(first, range);
    if (extent != MLC_OK && extent != MLC_ERR_RANGE_SPANS) return extent;
    mlc::api::copy_out(mlc::route::plan({first, range}, other), route);
    return MLC_OK;
}

const char* mlc_refusal_reason(mlc_refusal_t refusal) {
    return mlc::route::explain(refusal).reason;
}

const char* mlc_refusal_cure(mlc_refusal_t refusal) { return mlc::route::explain(refusal).cure; }
