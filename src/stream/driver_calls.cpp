#include "stream/driver_calls.hpp"

#include <pthread.h>

namespace mlc::stream {
namespace {

constinit cuda::Driver unbound;
constinit Shared<bool> disabled;

// A child inherits contexts, streams and events that it may not use.
[[gnu::constructor(101)]] void disable_calls_in_child() {
    pthread_atfork(nullptr, nullptr, [] {
        if (calls_in_use.load() == &unbound) return;
        disabled.store(true);
        calls_in_use.store(&unbound);
    });
}

}  // namespace

constinit Shared<const cuda::Driver*> calls_in_use{&unbound};

bool bind_calls() {
    if (calls_in_use.load() != &unbound) return true;
    const cuda::Driver* driver = disabled.load() ? nullptr : cuda::open_driver();
    if (driver != nullptr) calls_in_use.store(driver);
    return driver != nullptr;
}

bool calls_disabled_by_fork() { return disabled.load(); }

Result new_event(Handle& event, FunctionRef<Result()> record) {
    if (const Result result = calls().create_event(&event, cuda::kEventDisableTiming))
        return result;
    const Result result = record();
    if (result != kSuccess) calls().destroy_event(event);
    return result;
}

mlc_status_t status_of(Result result) {
    switch (result) {
        case kSuccess: return MLC_OK;
        case cuda::kOutOfMemory: return MLC_ERR_NO_MEMORY;
        case cuda::kInvalidDevice: return MLC_ERR_INVALID_ARGUMENT;
        case cuda::kNotInitialized:
        case cuda::kInvalidContext: return MLC_ERR_NO_CONTEXT;
        case cuda::kDeinitialized:
        case cuda::kContextIsDestroyed: return MLC_ERR_CONTEXT_GONE;
        case cuda::kNotPermitted:
        case cuda::kNotSupported: return MLC_ERR_UNSUPPORTED;
        case cuda::kCaptureUnsupported:
        case cuda::kCaptureInvalidated:
        case cuda::kCaptureImplicit: return MLC_ERR_CAPTURING;
        default: return MLC_ERR_DRIVER;
    }
}

}  // namespace mlc::stream
