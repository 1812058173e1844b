#include "cuda/hooks/mmap_hooks.hpp"

#include <sys/mman.h>

#include <array>
#include <cstdarg>

#include "base/os.hpp"
#include "base/proc_maps.hpp"
#include "base/strings.hpp"
#include "cache/territory.hpp"
#include "cuda/describe.hpp"
#include "track/free.hpp"
#include "cuda/forwarding.hpp"
#include "track/mode.hpp"
#include "event/subscriptions.hpp"
#include "hook/import_patch.hpp"
#include "hook/other_threads.hpp"

namespace mlc::cuda {
namespace {

using cache::territory;

constinit Shared<std::uint64_t> unmaps;
constinit Shared<bool> watching;

Range pages(void* address, std::size_t length) {
    return Range::at(address_of(address), align_up(length, os::page_size()));
}

void gain(Range range) {
    const os::KeepErrno keep_errno;
    event::Audience audience;
    bool recorded = false;
    {
        const Lock lock(state_lock);
        if (territory_is_everything()) return;
        recorded = territory.add(range);
        audience = event::audience_for(MLC_EVENT_TERRITORY_GAIN);
    }
    if (!recorded) return give_up_territory(Text::format("there is no memory for the territory"));
    event::raise(audience, {MLC_EVENT_TERRITORY_GAIN, 0, range, nullptr});
}

// Before the unmapping: afterwards the kernel could give the range to another of the driver's
// threads, and we would erase its gain.
void lose(Range range) {
    const os::KeepErrno keep_errno;
    event::Audience audience;
    {
        const Lock lock(state_lock);
        unmaps.store(unmaps.load() + 1);
        suspect(range);
        if (territory_is_everything()) return;
        territory.remove(range);
        audience = event::audience_for(MLC_EVENT_TERRITORY_LOSS);
    }
    event::raise(audience, {MLC_EVENT_TERRITORY_LOSS, 0, range, nullptr});
}

// The kernel refuses anything else, and unmaps nothing.
bool could_unmap(Range range) { return range.begin % os::page_size() == 0 && !range.empty(); }

// The twins are libc's functions, not system calls: UCX and Open MPI have hooks of their own there.
constinit std::atomic<void*> mmap_twin, mmap64_twin, mremap_twin, munmap_twin;

template <class Function>
Function* as(const std::atomic<void*>& twin) {
    return reinterpret_cast<Function*>(twin.load(std::memory_order_acquire));
}

template <std::atomic<void*>& twin>
void* on_mmap(void* hint, std::size_t length, int protection, int flags, int file, off_t offset) {
    void* mapped = as<void*(void*, std::size_t, int, int, int, off_t)>(twin)(
        hint, length, protection, flags, file, offset);
    note_driver_in_use();
    if (mapped != MAP_FAILED) gain(pages(mapped, length));
    return mapped;
}

int on_munmap(void* address, std::size_t length) {
    const Range range = pages(address, length);
    if (could_unmap(range)) lose(range);
    const int result = as<int(void*, std::size_t)>(munmap_twin)(address, length);
    if (result != 0 && could_unmap(range)) gain(range);
    return result;
}

// The old range is not given up. It may stay mapped, and must not read as host even for a moment if
// it does; if it goes, leaving it in the territory only costs time.
void* on_mremap(void* address, std::size_t old_length, std::size_t new_length, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    void* target = (flags & MREMAP_FIXED) != 0 ? va_arg(arguments, void*) : nullptr;
    va_end(arguments);
    void* mapped = as<void*(void*, std::size_t, std::size_t, int, ...)>(mremap_twin)(
        address, old_length, new_length, flags, target);
    if (mapped == MAP_FAILED) return mapped;
    gain(pages(mapped, new_length));
    const Lock lock(state_lock);
    suspect(pages(address, old_length));
    return mapped;
}

constinit std::array<hook::ImportPatch, kTerritoryImports.size()> patches{};

// Device memory shows as inaccessible and nameless, managed and pinned memory as shared mappings of
// the driver's devices or of /dev/zero. Other things look the same, such as guard pages and
// malloc's reserves, and lookups there will go to the driver for nothing.
bool may_be_the_drivers(const Mapping& mapping) {
    for (const std::string_view device : {"/dev/nvidia", "/dev/dxg"}) {
        if (mapping.path.find(device) != std::string_view::npos) return true;
    }
    if (mapping.shared) return has_prefix(mapping.path, "/dev/zero");
    return mapping.protection == PROT_NONE &&
           (mapping.path.empty() || has_prefix(mapping.path, "[anon:"));
}

}  // namespace

std::optional<Text> watch_territory(const Driver& cuda) {
    if (auto evidence = detect_forwarding(cuda)) return evidence;
    patches = {{
        {kTerritoryImports[0], reinterpret_cast<void*>(on_mmap<mmap_twin>), &mmap_twin},
        {kTerritoryImports[1], reinterpret_cast<void*>(on_mmap<mmap64_twin>), &mmap64_twin},
        {kTerritoryImports[2], reinterpret_cast<void*>(on_mremap), &mremap_twin},
        {kTerritoryImports[3], reinterpret_cast<void*>(on_munmap), &munmap_twin},
    }};
    // Twice: a lazy binding that was in flight the first time has overwritten its slot since.
    for (int round = 0; round < 2; ++round) {
        if (auto refusal = hook::patch_imports_of(cuda.pointer_attributes.address(), patches)) {
            return refusal;
        }
        if (auto refusal = hook::await_calls_in_flight()) return refusal;
    }
    if (patches[0].redirected + patches[1].redirected == 0) {
        return Text::format("the driver does not import mmap");
    }
    for (const hook::ImportPatch& patch : patches) {
        if (patch.left_alone != 0) return Text::format("another tool holds %s", patch.name);
    }
    if (!for_each_mapping([](const Mapping& mapping) {
            if (may_be_the_drivers(mapping)) gain(mapping.range);
        })) {
        return Text::format("/proc/self/maps cannot be read");
    }
    watching.store(true);
    return std::nullopt;
}

bool is_watched(std::size_t import) { return watching.load() && patches[import].redirected != 0; }

void prove_territory(Range range) {
    if (range.empty() || !cache::kMappable.contains(range) || !watching.load()) return;
    if (cache::read(
            [&] { return territory.contains(range.begin) && territory.contains(range.end - 1); })) {
        return;
    }
    give_up_territory(Text::format("the driver allocated %p outside the address space it mapped",
                                   pointer_to(range.begin)));
}

std::uint64_t unmap_count() { return unmaps.load(); }

}  // namespace mlc::cuda
