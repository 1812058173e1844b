// Entry patching: sends every call of a function to a hook, however the caller found the function.
#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "base/text.hpp"

namespace mlc::hook {

struct EntryPatch {
    const char* name;
    void* entry;
    void* hook;  // has the entry's signature
    std::atomic<void*>*
        original;  // output: calls the unpatched function; set before the hook can run
};

enum class Jump { kNearest, kFar };

// Patches every entry, or patches none and returns the reason. Other threads may be running the
// entries meanwhile. Patches are never removed. Of several names for one address, the first one's
// hook gets the calls, and all get the original. No fork may happen during the call.
[[nodiscard]] std::optional<Text> patch_entries(std::span<const EntryPatch> patches, Jump jump);

}  // namespace mlc::hook
