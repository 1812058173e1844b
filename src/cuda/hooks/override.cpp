#include "cuda/hooks/override.hpp"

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

// A patched entry with no handler behaves as before, so this is the only step that can fail.
std::optional<Text> patch_new_entries(const Driver& cuda, std::span<const Override> overrides) {
    hook::MmapVector<hook::EntryPatch> patches;
    for (const Override& row : overrides) {
        void* const address = cuda.find(row.name);
        if (address == nullptr || row.entry->original.load() != nullptr) continue;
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
            Shared<void*>& handler = row.entry->handlers[static_cast<std::size_t>(stage)];
            MLC_ASSERT(handler.load() == nullptr);
            handler.store(row.handler());
        }
    }
    installing.store(false);
    return refusal;
}

}  // namespace mlc::cuda
