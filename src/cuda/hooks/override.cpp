#include "cuda/hooks/override.hpp"

#include <cstring>
#include <utility>

#include "base/assert.hpp"
#include "base/bounded_wait.hpp"
#include "config/options.hpp"
#include "cuda/fork_guard.hpp"
#include "hook/entry_patch.hpp"
#include "hook/mmap_vector.hpp"

namespace mlc::cuda {
namespace {

// Not a lock: its holder calls the loader, whose lock a waiting thread may hold.
constinit std::atomic<bool> installing{false};

// Each of our libraries has its own state for an entry. The first to be installed serves them all.
OverriddenEntry& entry_of(const Override& row) {
    static constinit OverriddenEntry* newest = nullptr;
    for (OverriddenEntry* known = newest; known != nullptr; known = known->next) {
        if (known->original.load() != nullptr && std::strcmp(known->name, row.name) == 0) {
            return *known;
        }
    }
    if (std::exchange(row.entry->name, row.name) == nullptr) {
        row.entry->next = std::exchange(newest, row.entry);
    }
    return *row.entry;
}

// A patched entry with no handler behaves as before, so this is the only step that can fail.
std::optional<Text> patch_new_entries(const Driver& cuda, std::span<const Override> overrides) {
    hook::MmapVector<hook::EntryPatch> patches;
    for (const Override& row : overrides) {
        void* const address = cuda.find(row.name);
        if (address == nullptr || entry_of(row).original.load() != nullptr) continue;
        patches.add({row.name, address, row.dispatcher(), &row.entry->original});
    }
    if (!patches.complete()) return Text::format("out of memory");
    if (patches.begin() == patches.end()) return std::nullopt;
    return hook::patch_entries(patches,
                               options().far_jump ? hook::Jump::kFar : hook::Jump::kNearest);
}

}  // namespace

std::optional<Text> install_overrides(const Driver& cuda, Stage stage,
                                      std::span<const Override> overrides) {
    const ForkDelay fork_delay;
    if (!wait_for_a_while([] { return !installing.exchange(true); })) {
        return Text::format("another thread is still patching the driver");
    }
    const std::optional<Text> refusal = patch_new_entries(cuda, overrides);
    if (!refusal) {
        for (const Override& row : overrides) {
            Shared<void*>& handler = entry_of(row).handlers[static_cast<std::size_t>(stage)];
            MLC_ASSERT(handler.load() == nullptr);
            handler.store(row.handler());
        }
    }
    installing.store(false);
    return refusal;
}

}  // namespace mlc::cuda
