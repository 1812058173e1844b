#include "pool/calls.hpp"

#include "base/shared.hpp"
#include "config/options.hpp"

namespace mlc::pool {
namespace {

enum class Binding { kNone, kBound, kForsworn };
constinit Shared<Binding> binding;

}  // namespace

constinit Calls calls;

// Threads that race through here store the same values.
bool bind_calls() {
    if (binding.load() != Binding::kNone) return !calls_forsworn();
    const cuda::Driver* driver = cuda::open_driver();
    if (driver == nullptr) return false;
#define MLC_BIND(name, member, ...) calls.member.bind(driver->find(#name));
    MLC_POOL_CALLS(MLC_BIND)
#undef MLC_BIND
    if (options().context_events && driver->version() >= kContextEventsSince) {
        calls.record_context_event.bind(driver->find("cuCtxRecordEvent"));
    }
    binding.store(Binding::kBound);
    return true;
}

void forswear_calls() {
    if (binding.load() == Binding::kNone) return;
    binding.store(Binding::kForsworn);
#define MLC_UNBIND(name, member, ...) calls.member.bind(nullptr);
    MLC_POOL_CALLS(MLC_UNBIND)
#undef MLC_UNBIND
    calls.record_context_event.bind(nullptr);
}

bool calls_forsworn() { return binding.load() == Binding::kForsworn; }

mlc_status_t status_of(Result result) {
    switch (result) {
        case kSuccess: return MLC_OK;
        case cuda::kOutOfMemory: return MLC_ERR_NO_MEMORY;
        case kInvalidDevice: return MLC_ERR_INVALID_ARGUMENT;
        case cuda::kNotInitialized:
        case kInvalidContext: return MLC_ERR_NO_CONTEXT;
        case cuda::kDeinitialized:
        case kContextIsDestroyed: return MLC_ERR_CONTEXT_GONE;
        case kNotPermitted:
        case cuda::kNotSupported: return MLC_ERR_UNSUPPORTED;
        case kCaptureUnsupported:
        case kCaptureInvalidated:
        case kCaptureImplicit: return MLC_ERR_CAPTURING;
        default: return MLC_ERR_DRIVER;
    }
}

}  // namespace mlc::pool
