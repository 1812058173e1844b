// The one place that writes to other objects' import slots and tables of functions.
#pragma once

#include <optional>
#include <span>

#include "base/private.hpp"
#include "base/text.hpp"

namespace mlc::hook {

struct SlotStore {
    void** slot;
    const void* value;
};

// Makes all the stores, in order, or none and returns the reason. Call it under the loader's list
// lock. It opens no object.
[[nodiscard]] MLC_PRIVATE std::optional<Text> store_in_slots(std::span<const SlotStore> stores);

}  // namespace mlc::hook
