// Every step that can fail comes first, and changes nothing that the program can see: choosing the
// sites, building the stubs, preparing the pages. Only then are originals published and jumps
// stored.
#include "hook/entry_patch.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/assert.hpp"
#include "base/log.hpp"
#include "base/os.hpp"
#include "base/proc_maps.hpp"
#include "hook/arch.hpp"
#include "hook/elf_object.hpp"
#include "hook/mmap_vector.hpp"
#include "hook/other_threads.hpp"
#include "hook/stub_space.hpp"
#include "hook/sync_cores.hpp"
#ifdef __x86_64__
#include "hook/x86_64/code_writer.hpp"
#else
#include "hook/aarch64/code_writer.hpp"
#endif

namespace mlc::hook {
namespace {

// How much of a function is searched for branches back into its prologue.
constexpr std::size_t kMaxSearchBytes = 16384;

struct Plan {
    const EntryPatch* patch = nullptr;
    std::size_t size = 0;
    Range code;       // from the entry to the end of executable memory
    arch::Site site;  // stores nothing if an earlier plan has the same entry
    arch::JumpBytes jump{};
    Address original = 0;

    arch::Function function() const {
        const auto* const entry = static_cast<const std::uint8_t*>(patch->entry);
        return {code.begin, {entry, std::min(code.length(), kMaxSearchBytes)}, size};
    }
    Range stored() const { return Range::at(code.begin + site.offset, site.stored); }
    // The bytes that must stay as they are for the patch to work.
    Range reserved() const {
        return Range::at(code.begin, std::max(site.offset + site.length, 1UL));
    }
};

bool find_code(const MmapVector<Plan>& plans) {
    constexpr int kCode = PROT_READ | PROT_EXEC;
    return for_each_mapping([&](const Mapping& mapping) {
        if ((mapping.protection & kCode) != kCode) return;
        for (Plan& plan : plans) {
            if (mapping.range.contains(plan.code.end)) plan.code.end = mapping.range.end;
        }
    });
}

std::size_t size_of_function(const void* entry) {
    Dl_info info{};
    void* symbol = nullptr;
    const bool named = dladdr1(entry, &info, &symbol, RTLD_DL_SYMENT) != 0 && symbol != nullptr &&
                       info.dli_saddr == entry;
    return named ? static_cast<const Elf64_Sym*>(symbol)->st_size : 0;
}

// The message includes the function's first bytes, which a bug report about a new prologue needs.
Text failure(const char* name, const char* why, arch::Bytes code) {
    constexpr std::size_t kShown = 20;
    char shown[3 * kShown + 1] = {};
    for (std::size_t index = 0; index < std::min(code.size(), kShown); ++index) {
        std::snprintf(shown + 3 * index, 4, " %02x", code[index]);
    }
    return Text::format("%s: %s; it begins%s", name, why, shown);
}

void log_patch(const Plan& plan) {
    const EntryPatch& patch = *plan.patch;
    if (plan.site.stored == 0) {
        return MLC_DEBUG_LOG("%s at %p shares the patch of an earlier name", patch.name,
                             patch.entry);
    }
    MLC_DEBUG_LOG("patched %s at %p: jump of %zu bytes at +%zu, hook %p, original %p", patch.name,
                  patch.entry, plan.site.length, plan.site.offset, patch.hook,
                  pointer_to(plan.original));
}

class Installation {
  public:
    Installation(const MmapVector<Plan>& plans, Jump jump, bool only_thread)
        : plans_(plans), jump_(jump), only_thread_(only_thread) {}

    std::optional<Text> prepare() {
        if (!plans_.complete()) return Text::format("out of memory");
        if (!find_code(plans_)) return Text::format("/proc/self/maps cannot be read");

        for (Plan& plan : plans_) {
            if (std::optional<Text> why_not = prepare(plan)) return why_not;
        }
        if (!stubs_.seal()) return Text::format("the stubs cannot be made executable: %m");
        return writer_.prepare();
    }

    std::optional<Text> commit() {
        stubs_.keep();
        // One hook may call another's original, so all are set before the first can run.
        for (const Plan& plan : plans_) {
            MLC_ASSERT(plan.original != 0);
            plan.patch->original->store(pointer_to(plan.original));
        }
        return writer_.commit();
    }

  private:
    std::optional<Text> prepare(Plan& plan) {
        const char* const name = plan.patch->name;
        if (plan.code.empty()) return Text::format("%s: not in readable, executable memory", name);

        const Plan* const first = std::find_if(
            plans_.begin(), &plan, [&](const Plan& other) { return other.code == plan.code; });
        if (first != &plan) {
            plan.original = first->original;
            return std::nullopt;
        }

        const arch::Function function = plan.function();
        const char* why_not = "its prologue has no place where a jump is safe";
        const bool placed = arch::offer_sites(function, only_thread_, [&](const arch::Site& site) {
            plan.site = site;
            why_not = place(plan, function);
            if (why_not != nullptr) {
                MLC_TRACE_LOG("%s: cannot put a jump at +%zu: %s", name, site.offset, why_not);
            }
            return why_not == nullptr;
        });
        if (!placed) return failure(name, why_not, function.code);
        writer_.add({plan.stored(), plan.jump});
        return std::nullopt;
    }

    // Builds the stub for the plan's site, or says why not.
    const char* place(Plan& plan, const arch::Function& function) {
        MLC_ASSERT(plan.site.stored <= plan.site.length && plan.site.length <= plan.jump.size());
        const auto collides = [&](const Plan& other) {
            return other.code.begin != plan.code.begin &&
                   other.reserved().overlaps(plan.reserved());
        };
        if (std::any_of(plans_.begin(), plans_.end(), collides))
            return "it runs into another entry";

        const std::optional<Address> address = stubs_.allocate(plan.site.reach, function.entry);
        if (!address) return "no memory is free within reach of a safe jump";
        MLC_ASSERT(plan.site.reach.contains(*address));
        const std::optional<arch::Stub> stub =
            arch::build_stub(function, plan.site, *address, address_of(plan.patch->hook), jump_);
        if (!stub) return "its prologue cannot be moved";

        MLC_ASSERT(stub->original_offset < stub->code.size());
        std::memcpy(pointer_to(*address), stub->code.data(), stub->code.size());
        plan.jump = stub->jump;
        plan.original = *address + stub->original_offset;
        return nullptr;
    }

    const MmapVector<Plan>& plans_;
    const Jump jump_;
    const bool only_thread_;
    StubSpace stubs_;
    arch::CodeWriter writer_;
};

}  // namespace

std::optional<Text> patch_entries(std::span<const EntryPatch> patches, Jump jump, Users users) {
    const os::KeepErrno keep_errno;
    MmapVector<Plan> plans;
    for (const EntryPatch& patch : patches) {
        MLC_ASSERT(patch.hook != nullptr && patch.original != nullptr);
        const Range code = Range::at(address_of(patch.entry), 0);
        plans.add({&patch, patch.size != 0 ? patch.size : size_of_function(patch.entry), code, {}});
    }
    const bool only_thread = users == Users::kNone || is_only_thread();

    std::optional<Text> why_not;
    with_loader_lock([&] {
        Installation installation(plans, jump, only_thread);
        why_not = installation.prepare();
        if (!why_not) why_not = installation.commit();
    });
    if (why_not) return why_not;
    if (!only_thread) synchronise_cores();
    for (const Plan& plan : plans) log_patch(plan);
    return std::nullopt;
}

}  // namespace mlc::hook
