// When we drop a mapping that is in a transport's cache, the transport's own close is still to
// come. By then another import may have that address, and the two closes cannot be told apart. So
// they are counted: the first is swallowed, and the mapping of now lasts until the second.
#pragma once

#include "base/range.hpp"
#include "share/lock.hpp"

namespace mlc::share {

// False when memory runs out; the mapping must then stay.
[[nodiscard]] bool expect_late_closes(Address address, unsigned count) MLC_REQUIRES(lock);

// Whether this close is one of those.
bool swallow_late_close(Address address) MLC_REQUIRES(lock);

}  // namespace mlc::share
