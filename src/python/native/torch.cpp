// Puts the pool under PyTorch's caching allocator, by the two import slots through which that gets
// its segments. PyTorch's own seams lose too much: a pluggable allocator has no statistics and
// ignores record_stream, and while a MemPool is in use, PyTorch neither reuses a block that has a
// recorded stream nor empties its cache when memory runs out.
#include <dlfcn.h>

#include <array>
#include <optional>
#include <string_view>

#include "base/text.hpp"
#include "hook/elf_object.hpp"
#include "hook/writable_pages.hpp"
#include "python/native/exports.hpp"
#include "python/native/pool.hpp"

namespace mlc::python {
namespace {

constexpr const char* kAllocatorLibrary = "libc10_cuda.so";

struct Redirection {
    const char* name;
    void* original = nullptr;  // written before any slot leads to us
};
constinit Redirection cuda_malloc{"cudaMalloc"}, cuda_free{"cudaFree"};

// What the pool cannot serve goes to CUDA, so that every error is CUDA's own.
int malloc_segment(void** block, std::size_t size) {
    if (size != 0 && mlc_python_allocate(size, block) == MLC_OK) return 0;
    return reinterpret_cast<decltype(&malloc_segment)>(cuda_malloc.original)(block, size);
}

// PyTorch frees a segment only to give memory back, so the pool keeps nothing spare.
int free_segment(void* block) {
    const auto original = reinterpret_cast<FreeFunction>(cuda_free.original);
    return block != nullptr ? free_block(block, 0, original) : original(block);
}

// cudaFree comes first: it must know of the pool before any block is handed out.
std::optional<Text> redirect(const hook::Object& library) {
    const std::array<std::pair<Redirection*, void*>, 2> plan = {
        {{&cuda_free, reinterpret_cast<void*>(&free_segment)},
         {&cuda_malloc, reinterpret_cast<void*>(&malloc_segment)}}};
    const auto for_each_slot = [&](const Redirection& function, FunctionRef<void(void**)> visit) {
        library.for_each_import([&](const hook::Import& import) {
            if (std::string_view(import.name) == function.name) visit(import.slot);
        });
    };

    hook::WritablePages pages;
    for (const auto& step : plan) {
        Redirection& function = *step.first;
        bool imported = false;
        for_each_slot(function, [&](void** slot) {
            imported = true;
            pages.add(Range::at(address_of(static_cast<void*>(slot)), sizeof *slot));
            // A bound slot may lead to another tool's hook. One that is not yet bound leads back
            // into the library.
            if (!library.contains(*slot)) function.original = *slot;
        });
        if (!imported || function.original == nullptr) {
            return Text::format("%s does not import %s from a shared CUDA runtime",
                                kAllocatorLibrary, function.name);
        }
    }
    if (std::optional<Text> why_not = pages.open()) return why_not;
    for (const auto& step : plan) {
        for_each_slot(*step.first,
                      [&](void** slot) { __atomic_store_n(slot, step.second, __ATOMIC_RELEASE); });
    }
    return std::nullopt;
}

std::optional<Text> attach() {
    // The handle is kept, so that the library stays.
    void* const handle = dlopen(kAllocatorLibrary, RTLD_LAZY | RTLD_NOLOAD);
    std::optional<Text> why_not = Text::format("this build has no %s", kAllocatorLibrary);
    if (handle == nullptr) return why_not;

    // As the loader would bind them.
    for (Redirection* function : {&cuda_malloc, &cuda_free}) {
        function->original = dlsym(RTLD_DEFAULT, function->name);
        if (function->original == nullptr) function->original = dlsym(handle, function->name);
    }
    hook::for_each_object([&](const hook::Object& object, const char* /*path*/) {
        const char* const soname = object.soname();
        if (why_not && soname != nullptr && std::string_view(soname) == kAllocatorLibrary) {
            why_not = redirect(object);  // dlopen has returned, so it is fully relocated
        }
    });
    return why_not;
}

}  // namespace
}  // namespace mlc::python

const char* mlc_python_attach_torch() {
    static constinit bool attached = false;
    static constinit std::optional<mlc::Text> why_not;
    if (!attached) why_not = mlc::python::attach();
    attached = !why_not;
    return attached ? nullptr : why_not->c_str();
}
