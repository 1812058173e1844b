// Points other objects' references at our exports, where the loader has bound them past us: under
// RTLD_DEEPBIND, or because the export was withdrawn when they were loaded.
#pragma once

#include <optional>

#include "base/text.hpp"
#include "hook/interpose/load_order.hpp"

namespace mlc::hook {

// In the fresh objects. Changes every reference that needs it, or none and returns the reason.
[[nodiscard]] std::optional<Text> redirect_imports(const LoadOrder& order);

// Where the object that holds `caller` had `name` bound before it was redirected; null if it was
// not, or had yet to be bound.
void* former_destination(const char* name, const void* caller);

}  // namespace mlc::hook
