// Stream-ordered allocations that nobody has asked about yet.
//
// cudaMallocAsync takes so little time that one query of the driver would show, and so would a
// record. Most such buffers are never looked up. So while nobody listens for allocations, only the
// range is noted, which a replay needs. The first lookup finds no record and asks the driver.
#pragma once

#include "base/range.hpp"
#include "base/state_lock.hpp"

namespace mlc::track {

// False if the allocation needs a full record after all.
[[nodiscard]] bool add_lazy_record(Range range) MLC_REQUIRES(state_lock);

// Removes it, and returns its length. 0 if there was none.
std::size_t take_lazy_record(Address base) MLC_REQUIRES(state_lock);

// Whether one holds the address. It goes through them all.
bool is_in_lazy_record(Address address) MLC_REQUIRES(state_lock);

// The base of one of them, or 0.
Address any_lazy_record() MLC_REQUIRES(state_lock);

}  // namespace mlc::track
