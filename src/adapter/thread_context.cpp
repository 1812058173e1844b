#include "adapter/thread_context.hpp"

#include "adapter/core_access.hpp"
#include "adapter/symbols.hpp"

namespace mlc::adapter {

bool ThreadContext::bind_to(void* library) {
    return bind(library, "cuCtxGetCurrent", get_current_) &&
           bind(library, "cuCtxSetCurrent", set_current_) &&
           bind(library, "cuDeviceGetCount", count_devices_) &&
           bind(library, "cuDevicePrimaryCtxGetState", primary_state_) &&
           bind(library, "cuDevicePrimaryCtxRetain", retain_primary_);
}

void* ThreadContext::retain_if_active(int device) const {
    unsigned flags = 0;
    int active = 0;
    void* context = nullptr;
    if (primary_state_(device, &flags, &active) != 0 || active == 0) return nullptr;
    return retain_primary_(&context, device) == 0 ? context : nullptr;
}

// Host memory belongs to no device, whatever ordinal the driver gives it.
void* ThreadContext::retain_primary_for(const Buffer& buffer) const {
    if (buffer.kind != MLC_KIND_PINNED) return retain_if_active(buffer.device);
    int devices = 0;
    if (count_devices_(&devices) != 0) return nullptr;
    for (int device = 0; device < devices; ++device) {
        if (void* context = retain_if_active(device)) return context;
    }
    return nullptr;
}

bool ThreadContext::ensure(const Buffer& buffer) const {
    void* context = nullptr;
    if (get_current_(&context) != 0) return false;
    if (context != nullptr) return true;
    context = buffer.context != nullptr ? buffer.context : retain_primary_for(buffer);
    if (context == nullptr) return false;
    MLC_ADAPTER_LOG(MLC_LOG_DEBUG, "ompi: this thread has no context; setting %p", context);
    return set_current_(context) == 0;
}

}  // namespace mlc::adapter
