// Replaces entry_patch.cpp in a build that cannot decode this machine's instructions.
#include "hook/entry_patch.hpp"

namespace mlc::hook {

std::optional<Text> patch_entries(std::span<const EntryPatch> /*patches*/, Jump /*jump*/,
                                  Users /*users*/) {
    return Text::format("this build has no entry patches: on x86-64 they need Zydis");
}

}  // namespace mlc::hook
