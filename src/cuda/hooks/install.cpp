#include "cuda/hooks/install.hpp"

#include <array>

#include "config/options.hpp"
#include "cuda/hooks/mmap_hooks.hpp"
#include "cuda/hooks/table.hpp"
#include "hook/entry_patch.hpp"
#include "hook/import_patch.hpp"
#include "hook/mmap_vector.hpp"

namespace mlc::cuda {
namespace {

using track::mode;
using track::mode_reason;

// Rows are numbered through both tables. These are mlc_hooks_t bits.
constinit std::array<Shared<std::uint8_t>, 2 * kMostRows> installed;

std::size_t row_count() { return driver_table().size() + runtime_table().size(); }
bool is_driver_row(std::size_t index) { return index < driver_table().size(); }
const Row& row(std::size_t index) {
    return is_driver_row(index) ? driver_table()[index]
                                : runtime_table()[index - driver_table().size()];
}

void note_installed(std::size_t index, mlc_hooks_t how) {
    installed[index].store(installed[index].load() | how);
}

const char* why_not_installed(std::size_t index) {
    if (mode().hooks == 0) return mode_reason();
    if (is_driver_row(index) && driver()->find(row(index).name) == nullptr) {
        return "this driver does not have it";
    }
    return (mode().hooks & MLC_HOOKS_RELOC) != 0 ? "no loaded object imports it"
                                                 : "not needed: the driver's entries are patched";
}

mlc_hook_t territory_report(std::size_t index) {
    const char* reason = "";
    if (!is_watched(index)) {
        reason = mode().hooks == 0 ? mode_reason() : "this driver does not import it";
    }
    return {sizeof(mlc_hook_t), kTerritoryImports[index], "territory", reason,
            is_watched(index) ? unsigned{MLC_HOOKS_RELOC} : 0U};
}

}  // namespace

std::optional<Text> install_entry_hooks(const Driver& cuda) {
    hook::MmapVector<hook::EntryPatch> patches;
    std::array<bool, kMostRows> present{};
    for (std::size_t i = 0; is_driver_row(i); ++i) {
        void* entry = cuda.find(row(i).name);
        present[i] = entry != nullptr;
        if (entry == nullptr) continue;
        patches.add({row(i).name, entry, row(i).at_entry.address(), row(i).at_entry.original});
    }
    if (!patches.complete()) return Text::format("out of memory");
    const hook::Jump jump = options().far_jump ? hook::Jump::kFar : hook::Jump::kNearest;
    if (auto refusal = hook::patch_entries(patches, jump)) return refusal;
    for (std::size_t i = 0; is_driver_row(i); ++i) {
        if (present[i]) note_installed(i, MLC_HOOKS_BISTRO);
    }
    return std::nullopt;
}

std::optional<Text> install_import_hooks(const Driver& cuda) {
    hook::MmapVector<hook::ImportPatch> patches;
    for (std::size_t i = 0; i < row_count(); ++i) {
        patches.add({row(i).name, row(i).at_import.address(), row(i).at_import.original});
    }
    if (!patches.complete()) return Text::format("out of memory");
    const std::array<const void*, 1> except{cuda.pointer_attributes.address()};
    if (auto refusal = hook::patch_imports_everywhere(patches, except)) {
        return refusal;
    }
    for (std::size_t i = 0; i < row_count(); ++i) {
        if (patches[i].redirected != 0) note_installed(i, MLC_HOOKS_RELOC);
    }
    return std::nullopt;
}

std::optional<mlc_hook_t> hook_report(std::size_t index) {
    if (index < kTerritoryImports.size()) return territory_report(index);
    index -= kTerritoryImports.size();
    if (index >= row_count()) return std::nullopt;
    const std::uint32_t how = installed[index].load();
    return mlc_hook_t{sizeof(mlc_hook_t), row(index).name,
                      is_driver_row(index) ? "driver" : "runtime",
                      how != 0 ? "" : why_not_installed(index), how};
}

}  // namespace mlc::cuda
