// Hears of loads through the interface that the dynamic loader keeps for debuggers. That works
// however memlocus was linked or opened, and costs nothing between loads.
#pragma once

#include <cstdint>
#include <optional>

#include "base/function_ref.hpp"
#include "base/text.hpp"

namespace mlc::hook {

// From now on `on_load` runs in each dlopen that adds an object, before any of that object's code.
// The loader's locks are held, and the object may not be relocated, so it must follow the rules of
// for_each_object's visit. It returns load_count(), since only it can keep a fork from that lock.
// This is an entry patch, and can be refused as one. Once it has succeeded, later calls change
// nothing. One call at a time.
[[nodiscard]] std::optional<Text> watch_loads(std::uint64_t (*on_load)());

// The objects that dlmopen has put where for_each_object does not see them, under its rules. There
// are none before glibc 2.35, which does not list them.
void for_each_path_in_other_namespaces(FunctionRef<void(const char* path)> visit);

}  // namespace mlc::hook
