#include "cuda/forwarding.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>

#include "base/assert.hpp"
#include "base/log.hpp"
#include "base/os.hpp"
#include "base/shared.hpp"
#include "config/options.hpp"
#include "cuda/describe.hpp"
#include "cuda/fork_guard.hpp"
#include "cuda/hooks/table.hpp"
#include "hook/elf_object.hpp"
#include "hook/entry_patch.hpp"
#include "track/mode.hpp"

namespace mlc::cuda {
namespace {

using hook::Object;

// Any whole driver defines all of these. Its helpers, such as the PTX compiler, do not.
constexpr std::array kDriverSymbols{"cuInit", "cuDriverGetVersion", "cuPointerGetAttributes",
                                    "cuMemAlloc_v2"};

constinit std::atomic<void*> original_init;
constinit Shared<bool> init_is_checked;

// The loader's record of the object that holds `address`, which is also its dlopen handle.
const link_map* link_map_of(const void* address) {
    Dl_info info{};
    void* map = nullptr;
    return dladdr1(address, &info, &map, RTLD_DL_LINKMAP) != 0 ? static_cast<link_map*>(map)
                                                               : nullptr;
}

Text forwards_to(const char* path, const char* evidence) {
    return Text::format("libcuda.so.1 forwards to another library: %s %s", evidence, path);
}

std::optional<Text> check_entry(const Object& driver, const char* name, const void* entry) {
    if (entry == nullptr || driver.contains(entry)) return std::nullopt;
    const link_map* other = link_map_of(entry);
    return forwards_to(other != nullptr ? other->l_name : "no loaded object",
                       Text::format("%s is in", name).c_str());
}

// dlsym also finds the entries of the libraries that the driver depends on.
std::optional<Text> check_exported_entries(const Driver& cuda, const Object& driver) {
    for (const Row& row : driver_table()) {
        if (auto evidence = check_entry(driver, row.name, cuda.find(row.name))) return evidence;
    }
    return std::nullopt;
}

// The runtime gets its entries this way, cuInit included, so a whole driver answers before cuInit.
std::optional<Text> check_entries_handed_out(const Driver& cuda, const Object& driver) {
    constexpr int kFirstVersionWithIt = 11030;
    if (cuda.get_entry.address() == nullptr) return std::nullopt;
    for (const char* name : {"cuMemAlloc", "cuMemFree"}) {
        void* entry = nullptr;
        const Result result = cuda.get_entry(name, &entry, kFirstVersionWithIt, 0);
        MLC_TRACE_LOG("cuGetProcAddress of %s: result %d, entry %p", name, result, entry);
        if (result == kNotInitialized) {
            return forwards_to("cuInit", "it has no entries to hand out before");
        }
        if (result != kSuccess) continue;
        if (auto evidence = check_entry(driver, name, entry)) return evidence;
    }
    return std::nullopt;
}

// Needs the loader's list lock. `any` is some object's record.
const link_map* link_map_of(const Object& object, const link_map* any) {
    while (any->l_prev != nullptr) any = any->l_prev;
    while (any != nullptr && any->l_ld != object.dynamic_section()) any = any->l_next;
    return any;
}

bool holds_any(const Object& object, std::span<const void* const> pointers) {
    bool found = false;
    object.for_each_writable_word([&](const std::uint64_t* /*place*/, std::uint64_t value) {
        found = found || (value != 0 && std::ranges::count(pointers, pointer_to(value)) != 0);
    });
    return found;
}

// Profilers and some frameworks define the driver's symbols too, but they call it, not it them. A
// second driver counts only if ours can reach it: as a dependency, or by a pointer in its data.
std::optional<Text> check_other_drivers(const Object& driver, const link_map* driver_map) {
    std::optional<Text> evidence;
    hook::for_each_object([&](const Object& other, const char* path) {
        if (evidence || other.dynamic_section() == driver.dynamic_section()) return;
        std::array<const void*, kDriverSymbols.size() + 1> pointers{};
        for (std::size_t i = 0; i < kDriverSymbols.size(); ++i) {
            pointers[i] = other.definition_of(kDriverSymbols[i]);
            if (pointers[i] == nullptr) return;
        }
        pointers.back() = link_map_of(other, driver_map);
        if (driver.depends_on(other, path)) {
            evidence = forwards_to(path, "it depends on");
        } else if (holds_any(driver, pointers)) {
            evidence = forwards_to(path, "it has opened");
        }
    });
    return evidence;
}

void give_up_if_forwarding() {
    const os::KeepErrno keep_errno;
    MLC_ASSERT(driver() != nullptr);
    const std::optional<Text> evidence = [] {
        const ForkDelay fork_delay;
        return detect_forwarding(*driver());
    }();
    if (!evidence) return;
    note_frees_bypass_hooks();
    track::give_up_territory(*evidence);
}

// No thread returns a success before one has finished the check, so none has memory before then.
Result on_init(unsigned flags) {
    const Result result = reinterpret_cast<Result (*)(unsigned)>(original_init.load())(flags);
    MLC_DEBUG_LOG("cuInit: result %d", result);
    if (result == kSuccess && !init_is_checked.load()) {
        give_up_if_forwarding();
        init_is_checked.store(true);
    }
    return result;
}

}  // namespace

std::optional<Text> detect_forwarding(const Driver& cuda) {
    // The driver is held open for ever, so its tables stay readable after the visit.
    const void* const anchor = cuda.pointer_attributes.address();
    std::optional<Object> driver;
    hook::for_each_object([&](const Object& object, const char* /*path*/) {
        if (object.contains(anchor)) driver = object;
    });
    const link_map* const map = link_map_of(anchor);
    if (!driver || map == nullptr) return Text::format("the driver has no cuPointerGetAttributes");

    // In this order: a call can be what makes a forwarder load the other library.
    std::optional<Text> evidence = check_exported_entries(cuda, *driver);
    if (!evidence) evidence = check_entries_handed_out(cuda, *driver);
    if (!evidence) evidence = check_other_drivers(*driver, map);
    MLC_DEBUG_LOG("%s", evidence ? evidence->c_str() : "the driver shows no sign of forwarding");
    return evidence;
}

// The patch is apart from the hook table, so that failing to make it costs no mode.
void detect_forwarding_after_init(const Driver& cuda) {
    MLC_ASSERT(original_init.load() == nullptr);
    const std::array<hook::EntryPatch, 1> patch{
        {{"cuInit", cuda.init.address(), reinterpret_cast<void*>(on_init), &original_init}}};
    const hook::Jump jump = options().far_jump ? hook::Jump::kFar : hook::Jump::kNearest;
    if (const auto refusal = hook::patch_entries(patch, jump)) {
        MLC_DEBUG_LOG("cannot patch cuInit (%s)", refusal->c_str());
    }
    give_up_if_forwarding();  // cuInit may have run since watch_territory looked
}

}  // namespace mlc::cuda
