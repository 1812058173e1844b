// Which paths a buffer can take to a peer.
#pragma once

#include "cache/allocation.hpp"

namespace mlc::route {

struct Buffer {
    cache::Allocation first;  // the allocation of its first byte
    bool spans;               // it goes on into others of that kind
};

mlc_route_t plan(const Buffer& buffer, const mlc_peer_t& peer);

}  // namespace mlc::route
