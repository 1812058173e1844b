// The driver functions that memlocus itself calls.
#pragma once

#include <atomic>

#include "cuda/abi.hpp"

// X(exported name, member, parameters...)
#define MLC_DRIVER_CALLS(X)                                                            \
    X(cuDriverGetVersion, get_version, int*)                                           \
    X(cuPointerGetAttributes, pointer_attributes, unsigned, PointerAttribute*, void**, \
      DevicePointer)                                                                   \
    X(cuMemRetainAllocationHandle, retain_handle, AllocationHandle*, void*)            \
    X(cuMemRelease, release_handle, AllocationHandle)                                  \
    X(cuMemHostRegister_v2, pin_host, void*, std::size_t, unsigned)                    \
    X(cuMemHostUnregister, unpin_host, void*)                                          \
    X(cuDeviceGetAttribute, device_attribute, int*, DeviceAttribute, Device)           \
    X(cuDeviceCanAccessPeer, can_access_peer, int*, Device, Device)                    \
    X(cuCtxGetCurrent, current_context, Context*)                                      \
    X(cuCtxGetDevice, current_device, Device*)                                         \
    X(cuDevicePrimaryCtxGetState, primary_state, Device, unsigned*, int*)              \
    X(cuDevicePrimaryCtxRetain, retain_primary, Context*, Device)                      \
    X(cuDevicePrimaryCtxRelease, release_primary, Device)

namespace mlc::cuda {

// One that the running driver lacks fails with kNotSupported.
template <class... Parameters>
class DriverCall {
  public:
    Result operator()(Parameters... arguments) const {
        const auto function = reinterpret_cast<Result (*)(Parameters...)>(address());
        return function != nullptr ? function(arguments...) : kNotSupported;
    }

    void* address() const { return address_.load(std::memory_order_relaxed); }
    void bind(void* address) { address_.store(address, std::memory_order_relaxed); }

  private:
    std::atomic<void*> address_{};
};

struct Driver {
#define MLC_DECLARE(name, member, ...) DriverCall<__VA_ARGS__> member;
    MLC_DRIVER_CALLS(MLC_DECLARE)
#undef MLC_DECLARE

    // Null where the driver has no such function.
    void* find(const char* name) const;
    const char* path() const;
    int version() const;

    // The toolkit ships a libcuda that exists only to be linked against.
    bool is_stub() const;
};

// Null until one of the two functions below has found it.
const Driver* driver();

// Takes a libcuda that is loaded. Cheap if nothing has been loaded since the last look.
const Driver* notice_driver();

// The same, but failing that it opens the one that the program would get. Never calls cuInit.
const Driver* open_driver();

}  // namespace mlc::cuda
