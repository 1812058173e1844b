// Which paths a buffer can take to a peer.
#pragma once

#include "cache/allocation.hpp"

namespace mlc::route {

struct Buffer {
    cache::Allocation first;  // the allocation of its first byte
    Range range;              // all of one kind

    bool spans_allocations() const { return first.exists() && !first.range.contains(range); }
};

mlc_route_t plan(const Buffer& buffer, const mlc_peer_t& peer);

}  // namespace mlc::route
