// The objects of the process, as the loader lists them.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>

#include "hook/elf_object.hpp"

namespace mlc::hook {

// Valid only while the loader's list lock is held. Every object in it is fully relocated.
struct LoadOrder {
    using Objects = std::span<const Object>;

    Objects ahead() const { return {all.data(), self}; }
    Objects behind() const { return {self + 1, all.data() + all.size()}; }

    bool another_defines(const char* name) const {
        return any_defines(ahead(), name) || any_defines(behind(), name);
    }

    static bool any_defines(Objects objects, const char* name) {
        return std::ranges::any_of(
            objects, [&](const Object& object) { return object.definition_of(name) != nullptr; });
    }

    Objects all;
    Objects fresh;       // the end of `all`: at least what has been loaded since the last look
    const Object* self;  // this library, in `all`
};

// Visits the objects under the loader's list lock, at a moment when none is half relocated. Those
// since `loads_seen`, a load_count(), are fresh. Does nothing if there is no memory.
void with_load_order(const std::atomic<std::uint64_t>& loads_seen,
                     FunctionRef<void(const LoadOrder&, std::uint64_t loads)> visit);

}  // namespace mlc::hook
