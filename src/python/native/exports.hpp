// What the Python package calls, by ctypes. It is no public interface: the package and this library
// are always installed together.
#pragma once

#include <cstddef>

#include "memlocus.h"

extern "C" {

MLC_API const char* mlc_python_version();

// A block of the frameworks' pool in the current context, under cudaMalloc's rules: any stream may
// use it at once.
MLC_API mlc_status_t mlc_python_allocate(std::size_t size, void** block);

// Waits for the block's context, as cudaFree does, and frees it. The pool then gives back its
// unused slabs, except for `spare` bytes. During a graph capture, all this is left to a later free.
MLC_API void mlc_python_free(void* block, std::size_t spare);

// Makes the frees that were left for later, and gives back all the device's unused slabs.
MLC_API void mlc_python_give_back(int device);

// Of all devices, if `device` is negative.
MLC_API void mlc_python_usage(int device, std::size_t* used, std::size_t* reserved);

// Sends the calls of cudaMalloc and cudaFree in PyTorch's allocator to that pool. Returns null, or
// why nothing was changed. One call at a time.
MLC_API const char* mlc_python_attach_torch();
}
