// The import slots of one library.
#pragma once

#include <optional>
#include <span>

#include "base/text.hpp"
#include "hook/elf_object.hpp"

namespace mlc::adapter::mpich {

struct Store {
    const char* name;
    const void* value;
};

// Passes over names that the library does not import. Changes all the other slots, or none and
// returns the reason. Call it under the loader's list lock.
[[nodiscard]] std::optional<Text> store_in_slots(const hook::Object& library,
                                                 std::span<const Store> stores);

std::optional<hook::Import> import_of(const hook::Object& library, const char* name);

// Where a call leads while its slot holds `value`; null if nowhere. May open objects.
void* destination(const hook::Object& library, const hook::Import& import, void* value);

}  // namespace mlc::adapter::mpich
