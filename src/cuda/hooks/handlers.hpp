// What each hooked call does to the cache.
//
// A handler takes the hooked function's parameters, after a `forward` that makes the real call with
// those very arguments, and returns that call's status. The driver and the runtime share them: a
// CUdeviceptr and a void* are the same word.
#pragma once

#include "base/function_ref.hpp"
#include "base/range.hpp"
#include "cuda/abi.hpp"

namespace mlc::cuda::handler {

using Forward = FunctionRef<Result()>;
using Size = std::size_t;

Result allocate(Forward forward, Address* out, Size size);
Result allocate_with_flags(Forward forward, Address* out, Size size, unsigned flags);
Result allocate_pitched(Forward forward, Address* out, Size* pitch, Size width, Size height);
Result allocate_pitched_elements(Forward forward, Address* out, Size* pitch, Size width,
                                 Size height, unsigned element_size);
Result allocate_3d(Forward forward, PitchedPointer* out, Extent extent);
Result register_host(Forward forward, Address base, Size size, unsigned flags);
Result allocate_async(Forward forward, Address* out, Size size, Stream stream);
Result allocate_from_pool(Forward forward, Address* out, Size size, Handle pool, Stream stream);
Result map(Forward forward, Address base, Size size, Size offset, AllocationHandle handle,
           unsigned long long flags);
Result open_ipc(Forward forward, Address* out, IpcHandle handle, unsigned flags);
Result import_from_pool(Forward forward, Address* out, Handle pool, void* export_data);
Result add_allocation_node(Forward forward, Handle* node, Handle graph, const Handle* dependencies,
                           Size dependency_count, AllocationNode* parameters);
Result map_external(Forward forward, Address* out, Handle memory, const ExternalBuffer* buffer);
Result get_graphics_pointer(Forward forward, Address* out, Size* size, Handle resource);
Result get_module_variable(Forward forward, Address* out, Size* size, Handle module,
                           const char* name);
Result get_library_variable(Forward forward, Address* out, Size* size, Handle library,
                            const char* name);
Result get_symbol(Forward forward, Address* out, const void* symbol);

Result release(Forward forward, Address base);
Result release_async(Forward forward, Address base, Stream stream);
Result unmap(Forward forward, Address base, Size size);
Result destroy_owner(Forward forward, Handle owner);
Result destroy_owners(Forward forward, unsigned count, const Handle* handles, Stream stream);
Result unload_library(Forward forward, Handle library);
Result destroy_pool(Forward forward, Handle pool);
Result destroy_context(Forward forward, Context context);
Result detach_context(Forward forward, Handle context);
Result release_primary_context(Forward forward, Device device);
Result reset_primary_context(Forward forward, Device device);
Result reset_current_device(Forward forward);

// Entries from before CUDA 3.2, with 32-bit addresses and sizes, and before its graphics API.
namespace legacy {
Result allocate(Forward forward, unsigned* out, unsigned size);
Result allocate_pitched(Forward forward, unsigned* out, unsigned* pitch, unsigned width,
                        unsigned height, unsigned element_size);
Result allocate_host(Forward forward, Address* out, unsigned size);
Result get_graphics_pointer(Forward forward, unsigned* out, unsigned* size, Handle resource);
Result get_module_variable(Forward forward, unsigned* out, unsigned* size, Handle module,
                           const char* name);
Result release(Forward forward, unsigned base);
Result unmap_gl_buffer(Forward forward, unsigned buffer);
Result unmap_gl_buffer_async(Forward forward, unsigned buffer, Stream stream);
}  // namespace legacy

}  // namespace mlc::cuda::handler
