// Puts the pool under PyTorch's caching allocator, by the two import slots through which that gets
// its segments. PyTorch's own seams lose too much: a pluggable allocator has no statistics and
// ignores record_stream, and while a MemPool is in use, PyTorch neither reuses a block that has a
// recorded stream nor empties its cache when memory runs out.
#include <dlfcn.h>
#include <link.h>

#include <optional>

#include "base/text.hpp"
#include "hook/import_patch.hpp"
#include "python/native/exports.hpp"
#include "python/native/pool.hpp"

namespace mlc::python {
namespace {

constexpr const char* kAllocatorLibrary = "libc10_cuda.so";

constinit hook::Forward<int(void**, std::size_t)> cuda_malloc;
constinit hook::Forward<int(void*)> cuda_free;

// What the pool cannot serve goes to CUDA, so that every error is CUDA's own.
int malloc_segment(void** block, std::size_t size) {
    if (size != 0 && mlc_python_allocate(size, block) == MLC_OK) return 0;
    return cuda_malloc(block, size);
}

// PyTorch frees a segment only to give memory back, so the pool keeps nothing spare.
int free_segment(void* block) {
    const auto original = cuda_free.function();
    return block != nullptr ? free_block(block, 0, original) : original(block);
}

std::optional<Text> attach() {
    // The handle is kept, so that the library stays.
    void* const handle = dlopen(kAllocatorLibrary, RTLD_LAZY | RTLD_NOLOAD);
    link_map* library = nullptr;
    if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&library)) != 0) {
        return Text::format("this build has no %s", kAllocatorLibrary);
    }
    // cudaFree comes first: it must know of the pool before any block is handed out.
    for (hook::ImportPatch patch : {cuda_free.patch("cudaFree", free_segment),
                                    cuda_malloc.patch("cudaMalloc", malloc_segment)}) {
        if (auto why_not = hook::patch_imports_of(library->l_ld, {&patch, 1})) return why_not;
        if (patch.redirected == 0 || patch.left_alone != 0) {
            return Text::format("%s does not import %s from a shared CUDA runtime",
                                kAllocatorLibrary, patch.name);
        }
    }
    return std::nullopt;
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
