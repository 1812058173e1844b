// A process can hold several copies of libcuda: the loader gives a new one to whoever opens it by
// another path, or in another namespace. Only the first is hooked, and it takes the others' memory
// for host memory. So they are asked too.
#pragma once

#include <optional>

#include "base/range.hpp"
#include "base/text.hpp"

namespace mlc::cuda {

// Goes through the loaded objects, and describes one that is a driver, but not the one that
// driver() gives. It takes only the loader's list lock, so the loader itself may call it.
std::optional<Text> look_for_other_drivers();

// Whether that has ever found one.
bool has_other_drivers();

// Whether one of them has memory at the address, or cannot be asked. May take the loader's locks.
bool other_driver_may_own(Address address);

}  // namespace mlc::cuda
