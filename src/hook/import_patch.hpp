// Import-slot patching: sends the calls that loaded objects make through their GOT to a hook.
#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "base/private.hpp"
#include "base/text.hpp"

namespace mlc::hook {

struct ImportPatch {
    const char* name;
    void* hook;
    // What the hook forwards to. While null, it is set to where the first slot found leads, or
    // would lead once bound, before that slot is changed. Slots that lead elsewhere are left alone.
    std::atomic<void*>* original;
    unsigned redirected = 0;  // output: slots that lead to the hook now, old ones included
    unsigned left_alone = 0;  // output
};

// Where an import led before it was patched.
template <class Function>
class Forward;

template <class Result, class... Parameters>
class Forward<Result(Parameters...)> {
  public:
    ImportPatch patch(const char* name, Result (*hook)(Parameters...)) {
        return {name, reinterpret_cast<void*>(hook), &original_};
    }

    auto* function() const { return reinterpret_cast<Result (*)(Parameters...)>(original_.load()); }
    Result operator()(Parameters... arguments) const { return function()(arguments...); }

  private:
    std::atomic<void*> original_{};
};

// Both functions patch every matching slot, or patch none and return the reason. Both may be called
// again, to cover new objects and slots that a lazy binding overwrote. One call at a time.

// In the one object that contains `address`.
[[nodiscard]] MLC_PRIVATE std::optional<Text> patch_imports_of(const void* address,
                                                               std::span<ImportPatch> patches);

// In every loaded object except those that contain one of `except`.
[[nodiscard]] std::optional<Text> patch_imports_everywhere(std::span<ImportPatch> patches,
                                                           std::span<const void* const> except);

}  // namespace mlc::hook
