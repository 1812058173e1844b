// The CUDA functions that MPICH would have reached, in its own runtime.
#pragma once

#include <cstddef>

#include "cuda/abi.hpp"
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

// Set before any slot is redirected.
struct Calls {
    Result (*pointer_attributes)(PointerAttributes*, const void*);
    Result (*address_range)(const void** base, std::size_t* length, const void*);
    Result (*get_handle)(cuda::IpcHandle*, void*);
    Release* close_handle;
    Release* free_device;
    Release* free_host;
    Release* unregister;
    Result (*create_stream)(cuda::Stream*, unsigned flags);
    Result (*destroy_stream)(cuda::Stream);

    Result (*current_context)(cuda::Context*);
    Result (*exchange_capture_mode)(int*);
    Result (*context_id)(cuda::Context, cuda::UniqueId*);  // null before driver 12.0
};
extern constinit Calls call;

}  // namespace mlc::adapter::mpich
