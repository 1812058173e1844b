// The calls about a pool as a whole. Each goes to the driver first, which checks the arguments.
#pragma once

#include "cuda/hooks/override.hpp"
#include "zero_copy/pools/state.hpp"

namespace mlc::zero_copy::pools {

using cuda::Next, cuda::PointerAttribute, cuda::PoolAttribute;

Result on_create(Next<Handle*, const cuda::PoolProperties*> next, Handle* out,
                 const cuda::PoolProperties* properties);
Result on_destroy(Next<Handle> next, Handle handle);
Result on_trim(Next<Handle, std::size_t> next, Handle handle, std::size_t keep);
Result on_get_attribute(Next<Handle, PoolAttribute, void*> next, Handle handle,
                        PoolAttribute attribute, void* value);
Result on_set_attribute(Next<Handle, PoolAttribute, void*> next, Handle handle,
                        PoolAttribute attribute, void* value);
Result on_set_access(Next<Handle, const cuda::Access*, std::size_t> next, Handle handle,
                     const cuda::Access* access, std::size_t count);

// These name the pool of a block.
Result on_pointer_attribute(Next<void*, PointerAttribute, DevicePointer> next, void* value,
                            PointerAttribute attribute, DevicePointer address);
Result on_pointer_attributes(Next<unsigned, PointerAttribute*, void**, DevicePointer> next,
                             unsigned count, PointerAttribute* attributes, void** values,
                             DevicePointer address);

}  // namespace mlc::zero_copy::pools
