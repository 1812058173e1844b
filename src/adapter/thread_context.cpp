#include "adapter/thread_context.hpp"

#include "base/log.hpp"
#include "cuda/driver.hpp"

namespace mlc::adapter {
namespace {

using cuda::Context, cuda::driver, cuda::kSuccess;

Context retain_if_active(int device) {
    unsigned flags = 0;
    int active = 0;
    Context context = nullptr;
    if (driver()->primary_state(device, &flags, &active) != kSuccess || active == 0) return nullptr;
    return driver()->retain_primary(&context, device) == kSuccess ? context : nullptr;
}

// Host memory belongs to no device, whatever ordinal the driver gives it.
Context retain_primary_for(const Buffer& buffer) {
    if (buffer.kind != MLC_KIND_PINNED) return retain_if_active(buffer.device);
    int devices = 0;
    if (driver()->device_count(&devices) != kSuccess) return nullptr;
    for (int device = 0; device < devices; ++device) {
        if (const Context context = retain_if_active(device)) return context;
    }
    return nullptr;
}

}  // namespace

Context current_context() {
    Context context = nullptr;
    return driver()->current_context(&context) == kSuccess ? context : nullptr;
}

bool ensure_context(const Buffer& buffer) {
    if (current_context() != nullptr) return true;
    const Context context = buffer.context != nullptr ? buffer.context : retain_primary_for(buffer);
    if (context == nullptr) return false;
    MLC_DEBUG_LOG("ompi: this thread has no context; setting %p", context);
    return driver()->set_current_context(context) == kSuccess;
}

}  // namespace mlc::adapter
