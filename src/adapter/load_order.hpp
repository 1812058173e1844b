// The objects of the process, as the loader lists them.
#pragma once

#include <algorithm>
#include <span>

#include "hook/elf_object.hpp"

namespace mlc::adapter {

// Valid only while the loader's list lock is held. Every object in it is fully relocated.
struct LoadOrder {
    using Objects = std::span<const hook::Object>;

    Objects ahead() const { return {all.data(), self}; }
    Objects behind() const { return {self + 1, all.data() + all.size()}; }

    bool another_defines(const char* name) const {
        return any_defines(ahead(), name) || any_defines(behind(), name);
    }

    static bool any_defines(Objects objects, const char* name) {
        return std::ranges::any_of(objects, [&](const hook::Object& object) {
            return object.definition_of(name) != nullptr;
        });
    }

    Objects all;
    Objects fresh;  // the end of `all`: at least what has been loaded since the last look
    const hook::Object* self;  // this library, in `all`
};

}  // namespace mlc::adapter
