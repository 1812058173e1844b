// The handlers of the calls that take addresses back.
#include <span>

#include "cuda/driver.hpp"
#include "cuda/hooks/captures.hpp"
#include "cuda/hooks/handlers.hpp"
#include "track/free.hpp"
#include "track/teardown.hpp"

namespace mlc::cuda::handler {
namespace {

using track::Outcome;

// Runs a function of src/track that makes the hooked call, and returns that call's status.
template <class Function, class... Arguments>
Result tracked(Forward forward, Function function, Arguments... arguments) {
    Result result = kSuccess;
    function(arguments..., [&] { return (result = forward()) == kSuccess; });
    return result;
}

Result free_one(Forward forward, Address base, Outcome on_success) {
    return base != 0 ? tracked(forward, track::free_allocation, base, on_success) : forward();
}

bool primary_is_active(Device device) {
    unsigned flags = 0;
    int active = 0;
    return driver()->primary_state(device, &flags, &active) == kSuccess && active != 0;
}

// Null if it is not active: retaining it would then create it. Also null for the hook of the
// release here, which ends nothing.
Context primary_context(Device device) {
    [[gnu::tls_model("initial-exec")]] static constinit thread_local bool is_releasing = false;
    Context context = nullptr;
    if (is_releasing || !primary_is_active(device) ||
        driver()->retain_primary(&context, device) != kSuccess) {
        return nullptr;
    }
    is_releasing = true;
    driver()->release_primary(device);
    is_releasing = false;
    return context;
}

}  // namespace

Result release(Forward forward, Address base) { return free_one(forward, base, Outcome::kFreed); }

Result release_async(Forward forward, Address base, Stream /*stream*/) {
    return free_one(forward, base, Outcome::kQueued);
}

Result unmap(Forward forward, Address base, Size size) {
    return tracked(forward, track::free_mappings, Range::at(base, size));
}

Result destroy_owner(Forward forward, Handle owner) {
    return destroy_owners(forward, 1, &owner, nullptr);
}

Result destroy_owners(Forward forward, unsigned count, const Handle* handles, Stream /*stream*/) {
    return tracked(forward, track::destroy_owners,
                   std::span(handles, handles != nullptr ? count : 0));
}

Result unload_library(Forward forward, Handle library) {
    return tracked(forward, track::destroy_library, library);
}

Result destroy_pool(Forward forward, Handle pool) {
    return tracked(forward, track::destroy_pool, pool);
}

Result destroy_context(Forward forward, Context context) {
    const Result result = tracked(forward, track::destroy_context, context);
    if (result == kSuccess) forget_captures_of(context);
    return result;
}

Result detach_context(Forward forward, Handle context) {
    const Result result = destroy_context(forward, nullptr);
    if (result == kSuccess) forget_captures_of(context);
    return result;
}

Result release_primary_context(Forward forward, Device device) {
    const Context capturing = captures_listed.load() != 0 ? primary_context(device) : nullptr;
    const Result result =
        tracked(forward, track::release_context, [&] { return primary_is_active(device); });
    if (capturing != nullptr && !primary_is_active(device)) forget_captures_of(capturing);
    return result;
}

Result reset_primary_context(Forward forward, Device device) {
    return destroy_context(forward, primary_context(device));
}

Result reset_current_device(Forward forward) {
    Context current = nullptr;
    Device device = 0;
    const bool known = driver()->current_context(&current) == kSuccess && current != nullptr &&
                       driver()->current_device(&device) == kSuccess;
    return destroy_context(forward, known ? primary_context(device) : nullptr);
}

Result legacy::release(Forward forward, unsigned base) { return handler::release(forward, base); }

Result legacy::unmap_gl_buffer(Forward forward, unsigned /*buffer*/) {
    return destroy_owner(forward, nullptr);
}

Result legacy::unmap_gl_buffer_async(Forward forward, unsigned buffer, Stream /*stream*/) {
    return unmap_gl_buffer(forward, buffer);
}

}  // namespace mlc::cuda::handler
