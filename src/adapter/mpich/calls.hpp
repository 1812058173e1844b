// The CUDA functions that MPICH would have reached, in its own runtime.
#pragma once

#include <cstddef>

#include "cuda/abi.hpp"
#include "hook/import_patch.hpp"
#include "memlocus.h"

namespace mlc::adapter::mpich {

using cuda::kSuccess, cuda::Result;

// cudaPointerAttributes, without the reserved words that 13.0 appends.
struct PointerAttributes {
    enum Type : int { kUnregistered, kHost, kDevice, kManaged } type;
    int device;
    const void* device_pointer;
    const void* host_pointer;
};

using Release = Result(void* memory);

struct Calls {
    hook::Forward<Result(PointerAttributes*, const void*)> pointer_attributes;
    hook::Forward<Result(const void** base, std::size_t* length, const void*)> address_range;
    hook::Forward<Result(cuda::IpcHandle*, void*)> get_handle;
    hook::Forward<Release> close_handle;
    hook::Forward<Release> free_device;
    hook::Forward<Release> free_host;
    hook::Forward<Release> unregister;
    hook::Forward<Result(void* to, const void* from, std::size_t, int kind, cuda::Stream)> copy;
    hook::Forward<Result(cuda::Stream*, unsigned flags)> create_stream;
    hook::Forward<Result(cuda::Stream)> destroy_stream;
};
extern constinit Calls call;

}  // namespace mlc::adapter::mpich
