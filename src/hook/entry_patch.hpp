// Entry patching: sends every call of a function to a hook, however the caller found the function.
#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "base/private.hpp"
#include "base/text.hpp"

namespace mlc::hook {

struct EntryPatch {
    const char* name;
    void* entry;
    void* hook;  // has the entry's signature
    std::atomic<void*>*
        original;          // output: calls the unpatched function; set before the hook can run
    std::size_t size = 0;  // of the function; if it is not given, the loader is asked, slowly
};

enum class Jump { kNearest, kFar };

// Who may be running the entries. Nobody can while their library is being loaded.
enum class Users { kAnyThread, kNone };

// Patches every entry, or patches none and returns the reason. Other threads may be running the
// entries meanwhile. Patches are never removed. Of several names for one address, the first one's
// hook gets the calls, and all get the original. No fork may happen during the call.
[[nodiscard]] MLC_PRIVATE std::optional<Text> patch_entries(std::span<const EntryPatch> patches,
                                                            Jump jump,
                                                            Users users = Users::kAnyThread);

}  // namespace mlc::hook
