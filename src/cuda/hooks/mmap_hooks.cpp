#include "cuda/hooks/mmap_hooks.hpp"

#include <sys/mman.h>

#include <array>
#include <cstdarg>

#include "base/log.hpp"
#include "base/os.hpp"
#include "base/proc_maps.hpp"
#include "base/shared.hpp"
#include "base/strings.hpp"
#include "cuda/describe.hpp"
#include "cuda/forwarding.hpp"
#include "hook/import_patch.hpp"
#include "hook/other_threads.hpp"
#include "track/territory.hpp"

namespace mlc::cuda {
namespace {

constinit Shared<bool> watching;

Range pages(void* address, std::size_t length) {
    return Range::at(address_of(address), align_up(length, os::page_size()));
}

// The kernel refuses anything else, and unmaps nothing.
bool could_unmap(Range range) { return range.begin % os::page_size() == 0 && !range.empty(); }

// The originals are libc's functions, not system calls: UCX and Open MPI have hooks of their own
// there.
constinit std::atomic<void*> mmap_original, mmap64_original, mremap_original, munmap_original;

template <class Function>
Function* as(const std::atomic<void*>& original) {
    return reinterpret_cast<Function*>(original.load(std::memory_order_acquire));
}

template <std::atomic<void*>& original>
void* on_mmap(void* hint, std::size_t length, int protection, int flags, int file, off_t offset) {
    void* mapped = as<void*(void*, std::size_t, int, int, int, off_t)>(original)(
        hint, length, protection, flags, file, offset);
    note_driver_in_use();
    MLC_DEBUG_LOG("the driver's mmap of %zu bytes returns %p", length, mapped);
    if (mapped != MAP_FAILED) track::add_territory(pages(mapped, length));
    return mapped;
}

int on_munmap(void* address, std::size_t length) {
    MLC_DEBUG_LOG("the driver calls munmap(%p, %zu)", address, length);
    const Range range = pages(address, length);
    if (could_unmap(range)) track::remove_territory(range);
    const int result = as<int(void*, std::size_t)>(munmap_original)(address, length);
    if (result != 0 && could_unmap(range)) track::add_territory(range);
    return result;
}

// The old range is not given up. It may stay mapped, and must not read as host even for a moment if
// it does; if it goes, leaving it in the territory only costs time.
void* on_mremap(void* address, std::size_t old_length, std::size_t new_length, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    void* target = (flags & MREMAP_FIXED) != 0 ? va_arg(arguments, void*) : nullptr;
    va_end(arguments);
    void* mapped = as<void*(void*, std::size_t, std::size_t, int, ...)>(mremap_original)(
        address, old_length, new_length, flags, target);
    MLC_DEBUG_LOG("the driver's mremap of %p to %zu bytes returns %p", address, new_length, mapped);
    if (mapped == MAP_FAILED) return mapped;
    track::add_territory(pages(mapped, new_length));
    track::distrust_records_in(pages(address, old_length));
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
        {kTerritoryImports[0], reinterpret_cast<void*>(on_mmap<mmap_original>), &mmap_original},
        {kTerritoryImports[1], reinterpret_cast<void*>(on_mmap<mmap64_original>), &mmap64_original},
        {kTerritoryImports[2], reinterpret_cast<void*>(on_mremap), &mremap_original},
        {kTerritoryImports[3], reinterpret_cast<void*>(on_munmap), &munmap_original},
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
            if (may_be_the_drivers(mapping)) track::add_territory(mapping.range);
        })) {
        return Text::format("/proc/self/maps cannot be read");
    }
    watching.store(true);
    return std::nullopt;
}

bool is_watched(std::size_t import) { return watching.load() && patches[import].redirected != 0; }

}  // namespace mlc::cuda
