#include "report/call_sites.hpp"

#include <execinfo.h>

#include <algorithm>
#include <atomic>

#include "hook/elf_object.hpp"
#include "stack/owner.hpp"

namespace mlc::report {
namespace {

// What a return address is: a SiteId, to which kPython is added in mpi4py; or kWrapper.
constexpr SiteId kPython = kMostSites;
constexpr SiteId kWrapper = 2 * kMostSites;

SiteId classify(Address code) {
    const stack::Owner owner = stack::owner_of(code);
    bool is_wrapper = owner != stack::Owner::kProgram;
    bool is_python = false;
    hook::for_each_object([&](const hook::Object& object, const char* path) {
        if (!object.contains(pointer_to(code))) return;
        const char* const symbol = object.function_at(code - 1);
        std::string_view function = symbol != nullptr ? symbol : "";
        is_python = object.definition_of("PyInit_MPI") != nullptr;
        is_wrapper = is_wrapper || has_prefix(function, "MPI_") ||
                     (*path != '\0' && object.definition_of("MPI_Init") != nullptr);
    });
    if (is_python) look_for_python();
    if (is_wrapper && !is_python) return kWrapper;
    const Lock lock(state_lock);
    return intern({.frames = {code}}) + (is_python ? kPython : 0);
}

SiteId known_as(Address code) {
    constexpr unsigned kIdBits = 14;
    static_assert(kWrapper < 1U << kIdBits);
    static constinit std::array<std::atomic<Address>, 4093> known{};  // addresses over ids
    std::atomic<Address>& slot = known[code % known.size()];
    const Address entry = slot.load(std::memory_order_relaxed);
    if (entry >> kIdBits == code) return entry % (1U << kIdBits);
    const SiteId id = classify(code);
    slot.store(code << kIdBits | id, std::memory_order_relaxed);
    return id;
}

// Each frame takes time, so the walk first goes only as deep as the last one had to.
Address behind_wrappers(Address caller) {
    constexpr int kDeepest = 24;
    static constinit std::atomic<int> last_depth{kDeepest};
    std::array<void*, kDeepest> stack;  // NOLINT(*-member-init): backtrace fills it
    for (const int depth : {last_depth.load(std::memory_order_relaxed), kDeepest}) {
        const auto end = stack.begin() + backtrace(stack.data(), depth);
        const auto found =
            std::find_if(std::find(stack.begin(), end, pointer_to(caller)), end,
                         [](void* frame) { return known_as(address_of(frame)) != kWrapper; });
        if (found == end) continue;
        last_depth.store(static_cast<int>(found - stack.begin()) + 1, std::memory_order_relaxed);
        return address_of(*found);
    }
    return caller;
}

}  // namespace

SiteId site_of_call(Address caller) {
    if (known_as(caller) == kWrapper) caller = behind_wrappers(caller);
    return known_as(caller) % kMostSites;
}

SiteId site_in_script(SiteId id) {
    const Site& site = site_of(id);
    if (id == 0 || site.script.file != nullptr || known_as(site.frames[0]) != id + kPython)
        return id;
    with_python_line([&](const ScriptLine& line) {
        const Lock lock(state_lock);
        id = intern({.frames = site.frames, .script = line});
    });
    return id;
}

}  // namespace mlc::report
