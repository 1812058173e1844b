// What must hold whenever the lock is free. Only a debug build checks it.
#pragma once

#include "base/assert.hpp"
#include "base/state_lock.hpp"
#include "cache/address_map.hpp"

namespace mlc::track {

// Walks every record, group and call, and ends the process if anything is wrong. Returns the number
// of records. Searching all addresses is slow, so a test that uses few of them may say which.
std::size_t check_invariants(Range in_use = cache::kMappable) MLC_REQUIRES(state_lock);

// Often enough to catch a fault near its cause, at a constant cost for each call on average.
inline void check_invariants_now_and_then() MLC_REQUIRES(state_lock) {
    if constexpr (kDebugBuild) {
        constexpr std::size_t kShortestInterval = 64;
        static constinit std::size_t calls_until_check = 0;
        if (calls_until_check-- == 0) calls_until_check = kShortestInterval + check_invariants();
    }
}

}  // namespace mlc::track
