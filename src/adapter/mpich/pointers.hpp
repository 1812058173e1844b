// Answers MPICH's questions about a buffer, which decide the path of its message.
#pragma once

#include "adapter/mpich/calls.hpp"

namespace mlc::adapter::mpich {

// In place of cudaPointerGetAttributes, cuMemGetAddressRange and cudaIpcGetMemHandle.
Result pointer_attributes(PointerAttributes* attributes, const void* address);
Result address_range(const void** base, std::size_t* length, const void* address);
Result get_handle(cuda::IpcHandle* handle, void* base);

}  // namespace mlc::adapter::mpich
