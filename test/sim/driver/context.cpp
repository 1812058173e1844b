#include "context.hpp"

#include "allocation.hpp"
#include "api.hpp"
#include "module.hpp"
#include "stream.hpp"

namespace mlc::sim {
namespace {

constexpr unsigned kMultiprocessors = 132;

// Has no destructor, so that it still works in those of other thread-local objects.
struct Stack {
    Handle top() const { return depth ? handles[depth - 1] : nullptr; }

    Handle handles[64];
    size_t depth;
};
constinit thread_local Stack stack{};

constinit Handle primaries[kDeviceCount];

Context& primary_of(Device device) { return *table<Context>().find(primaries[device]); }

Result activate(Context& context) {
    if (context.active) return kSuccess;
    const auto space = std::make_shared<Space>();
    if (!space->prime()) return kOutOfMemory;
    const Device device = context.device;
    context.space = space;
    context.plain = std::make_shared<Heap>(space, Memory::kDevice, device);
    context.pinned = std::make_shared<Heap>(space, Memory::kPinned, device);
    context.managed = std::make_shared<Heap>(shared_space(), Memory::kManaged, device);
    context.variables = std::make_shared<Heap>(space, Memory::kDevice, device, Heap::kVariables);
    context.id = next_id();
    context.active = true;
    return kSuccess;
}

void tear_down(Context& context) {
    end_streams_of(context);
    unload_modules_of(context);
    std::erase_if(allocations(), [&](auto& entry) { return entry.second.context == &context; });
    context.plain = context.pinned = context.managed = context.variables = nullptr;
    context.space = nullptr;
    context.peers.clear();
    context.active = false;
}

}  // namespace

void create_primary_contexts() {
    for (Device device = 0; device < kDeviceCount; ++device) {
        Context context;
        context.device = device;
        context.primary = true;
        primaries[device] = add(std::move(context));
    }
}

Result check_current() {
    if (!stack.top()) return kInvalidContext;
    const auto context = table<Context>().find(stack.top());
    return context && context->owner().active ? kSuccess : kContextIsDestroyed;
}

Context& current() { return *table<Context>().find(stack.top()); }

Result primary_retain(Handle& handle, Ordinal device) {
    Context& context = primary_of(device);
    SIM_TRY(activate(context));
    ++context.references;
    handle = context.handle;
    return kSuccess;
}

Result primary_release(Ordinal device) {
    Context& context = primary_of(device);
    if (context.references == 0) return kInvalidContext;
    if (--context.references == 0) tear_down(context);
    return kSuccess;
}

Result primary_reset(Ordinal device) {
    tear_down(primary_of(device));
    return kSuccess;
}

Result primary_get_state(Ordinal device, unsigned& flags, int& active) {
    flags = primary_of(device).flags;
    active = primary_of(device).active;
    return kSuccess;
}

Result primary_set_flags(Ordinal device, unsigned flags) {
    primary_of(device).flags = flags;
    return kSuccess;
}

Result context_create(Handle& handle, unsigned flags, Ordinal device) {
    Context context;
    context.device = device;
    context.flags = flags;
    context.references = 1;
    SIM_TRY(activate(context));
    handle = add(std::move(context));
    return context_push(*table<Context>().find(handle));
}

Result context_create_v3(Handle& handle, void*, int, unsigned flags, Ordinal device) {
    return context_create(handle, flags, device);
}

Result context_create_v4(Handle& handle, void*, unsigned flags, Ordinal device) {
    return context_create(handle, flags, device);
}

Result context_destroy(Context& context) {
    if (context.primary || context.parent) return kInvalidContext;
    tear_down(context);
    if (stack.top() == context.handle) --stack.depth;
    return destroy(context);
}

Result context_attach(Handle& handle, unsigned) {
    ++current().references;
    return context_get_current(handle);
}

Result context_detach(Context& context) {
    if (context.primary || context.handle != stack.top()) return kInvalidContext;
    return --context.references == 0 ? context_destroy(context) : kSuccess;
}

Result context_push(Context& context) {
    if (stack.depth == std::size(stack.handles)) return kOutOfMemory;
    stack.handles[stack.depth++] = context.handle;
    return kSuccess;
}

Result context_pop(Handle* handle) {
    if (stack.depth == 0) return kInvalidContext;
    set_optional(handle, stack.top());
    --stack.depth;
    return kSuccess;
}

Result context_set_current(Handle handle) {
    const auto context = table<Context>().find(handle);
    if (handle && !context) return kInvalidContext;
    if (stack.depth) --stack.depth;
    return context ? context_push(*context) : kSuccess;
}

Result context_get_current(Handle& handle) {
    handle = stack.top();
    return kSuccess;
}

Result context_get_device(Device& device) { return context_get_device_v2(device, {current()}); }

Result context_get_device_v2(Device& device, OrCurrent context) {
    device = context.context.device;
    return kSuccess;
}

Result context_get_id(OrCurrent context, uint64_t& id) {
    id = context.context.id;
    return kSuccess;
}

Result context_get_api_version(OrCurrent, unsigned& api_version) {
    api_version = 3020;
    return kSuccess;
}

Result context_get_flags(unsigned& flags) {
    flags = current().flags;
    return kSuccess;
}

Result context_set_flags(unsigned flags) {
    if ((flags & ~current().flags & cuda::kContextSyncMemops) != 0) {
        SIM_TRY(check_no_capture_in(current()));
        wait_for_context(current());
    }
    current().flags = flags;
    return kSuccess;
}

Result context_enable_peer(Context& peer) {
    if (peer.device == current().device) return kInvalidDevice;
    return current().peers.insert(peer.id).second ? kSuccess : cuda::kPeerAccessAlreadyEnabled;
}

Result context_disable_peer(Context& peer) {
    return current().peers.erase(peer.id) != 0 ? kSuccess : cuda::kPeerAccessNotEnabled;
}

Result device_get_resource(Ordinal, DeviceResource& resource, int type) {
    resource = {type, {}, kMultiprocessors};
    return kSuccess;
}

Result resource_describe(Handle& description, DeviceResource& resources, unsigned) {
    description = &resources;
    return kSuccess;
}

// A green context and the context made from it are one object here.
Result green_create(Handle& handle, Handle description, Ordinal device, unsigned) {
    if (!description) return kInvalidValue;
    Handle primary = nullptr;
    SIM_TRY(primary_retain(primary, device));
    Context context;
    context.device = device;
    context.id = next_id();
    context.parent = table<Context>().find(primary);
    handle = add(std::move(context));
    return kSuccess;
}

Result green_destroy(Context& green) {
    if (!green.parent) return kInvalidContext;
    end_streams_of(green);
    destroy(green);
    return primary_release({green.device});
}

Result green_to_context(Handle& handle, Context& green) {
    handle = green.handle;
    return green.parent ? kSuccess : kInvalidContext;
}

}  // namespace mlc::sim
