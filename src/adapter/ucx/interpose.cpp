// Where UCX reaches the adapter, and what the adapter then decides to do.
#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "adapter/buffer.hpp"
#include "adapter/outcome.hpp"
#include "adapter/ucx/clients.hpp"
#include "adapter/ucx/dma_buf.hpp"
#include "adapter/ucx/events.hpp"
#include "adapter/ucx/layout.hpp"
#include "adapter/ucx/lookups.hpp"
#include "adapter/ucx/plugin.h"
#include "adapter/ucx/refusal.hpp"
#include "cuda/attach.hpp"
#include "hook/elf_object.hpp"
#include "hook/interpose/symbols.hpp"
#include "report/collector.hpp"
#include "transfer/overrides.hpp"

namespace mlc::adapter::ucx {
namespace {

// For a program that has libucm without libucs.
constinit hook::Original add_handler{"ucm_set_event_handler", "libucm.so.0"};

// Their hooks raise the same events as CUDA's.
bool serves_other_gpus(const Instance& ucx) {
    constexpr std::array kModules{"libuct_rocm", "libucm_rocm", "libuct_ze", "libucm_ze",
                                  "libuct_gaudi"};
    return std::ranges::any_of(kModules,
                               [&](const char* name) { return find_module(ucx, name) != nullptr; });
}

[[gnu::noinline]] void decide(Instance& ucx) {
    Decision decision{Software::kUcx};
    if (decision.is_switched_off()) return;
    if (cuda::state().driver_version == 0) return decision.leave_alone(cuda::state().reason);
    const Text version = version_of(ucx);
    if (!version.empty()) decision.version = version.c_str();
    const std::optional<Layout> layout = ucx.is_complete() ? probe_layout(ucx.ucs) : std::nullopt;
    if (!layout) {
        return decision.leave_alone("its memtype cache is like none from 1.13 to 1.22",
                                    stack::Status::kUnsupported, MLC_LOG_WARN);
    }
    ucx.layout = *layout;
    guard_dma_buf_exports(ucx);
    transfer::serve_transports();

    // Claiming the events stops UCX from hooking CUDA, but also from hooking any other vendor's
    // runtime.
    const bool cuda_only = !serves_other_gpus(ucx);
    if (cuda_only && options().cache) ucx.verdicts = make_verdicts();
    ucx.forwarding = forward_frees(ucx, ucx.verdicts != nullptr ? hear_client_event : nullptr);
    const char* const space = version.empty() ? "" : " ";
    if (!ucx.forwarding) {
        refuse_events(ucx);
        decision.take_effect(Text::format(
            "UCX%s%s runs without its caches: free events are incomplete", space, version.c_str()));
    } else {
        if (cuda_only) ucx.set_external(kMemoryTypeEvents);
        decision.take_effect(Text::format("feeding UCX%s%s%s", space, version.c_str(),
                                          cuda_only ? "" : ", beside its own hooks"));
    }
}

// The caller's instance. This must come before it adds its first handler of memory type events.
Instance* attach(const void* caller) {
    Instance* ucx = instance_of(caller);
    if (ucx == nullptr || ucx->attached.load(std::memory_order_acquire)) return ucx;
    start();
    run_once(ucx->once, decide, *ucx);
    ucx->attached.store(true, std::memory_order_release);
    return ucx;
}

// ucp_tag_send_nbx and its like look up a message once. Other code of UCX looks again, for each
// fragment and each registration.
bool begins_message(const void* caller) {
    static constinit std::array<std::atomic<std::uintptr_t>, 61> known{};  // callers over answers
    const auto address = reinterpret_cast<std::uintptr_t>(caller);
    std::atomic<std::uintptr_t>& slot = known[address % known.size()];
    if (const std::uintptr_t entry = slot.load(); entry >> 1 == address) return (entry & 1) != 0;
    bool is_inside = false;
    hook::for_each_object([&](const hook::Object& object, const char* /*path*/) {
        const char* const name = object.contains(caller) ? object.function_at(address) : nullptr;
        if (name != nullptr) is_inside = std::string_view(name).ends_with("_nbx");
    });
    slot = address << 1 | (is_inside ? 1 : 0);
    return is_inside;
}

[[gnu::noinline]] Status look_up_for(const void* address, std::size_t size, MemoryInfo* info,
                                     const void* caller) {
    Instance* ucx = attach(caller);
    if (ucx == nullptr || ucx->lookup == nullptr) return kUnsupported;
    if (ucx->verdicts == nullptr) return ucx->lookup(address, size, info);
    if (!ucx->has_looked_up && !ucx->has_looked_up.exchange(true)) --reasons_to_ask_instance;
    const Status status = look_up(*ucx, address, size, *info);
    if (status == kOk && report::is_collecting() && begins_message(caller)) {
        Buffer(address, size).report_transfer(address, size);
    }
    if (!ucx->has_client_entries) return status;
    return add_client_entries(*ucx, address, size, status, *info);
}

// The plugin has replaced UCX's own hooks, so we must either forward events or refuse them.
// UCX may load the plugin before the modules that bring the driver, or another vendor's GPUs, so
// the decision waits for the first cache.
Status install_for_plugin(int events) {
    if ((events & kMemoryTypeEvents) == 0) return kOk;
    Instance* ucx = attach(__builtin_return_address(0));
    if (ucx == nullptr) return kUnsupported;
    if (ucx->forwarding) {
        forward_allocations(*ucx);  // once the events are claimed, we are not asked again
        return kOk;
    }
    if (cuda::state().driver_version == 0) return kOk;
    explain_refusal(*ucx, "the plugin, which replaces UCX's hooks, cannot give them here");
    return kUnsupported;
}

}  // namespace

extern "C" {

// Every UCX cache starts with this call, however and whenever UCX came to be loaded.
MLC_API Status ucm_set_event_handler(int events, int priority, Callback callback, void* arg) {
    const void* caller = __builtin_return_address(0);
    Instance* ucx = (events & kMemoryTypeEvents) != 0 ? attach(caller) : instance_of(caller);
    if (ucx != nullptr && (events & kEventAlloc) != 0) forward_allocations(*ucx);
    auto* add = ucx != nullptr ? ucx->add_handler : add_handler.get<AddHandler>(caller);
    return add != nullptr ? add(events, priority, callback, arg) : kUnsupported;
}

// UCX skips its lookups while it has a cache of its own that is empty. Up to 1.22 it makes that in
// its first lookup, so never while we answer. One that it makes earlier is kept filled: events.cpp.
MLC_API Status ucs_memtype_cache_lookup(const void* address, std::size_t size, MemoryInfo* info) {
    if (reasons_to_ask_instance.load(std::memory_order_relaxed) == 0 &&
        mlc_is_host(address, size) != 0) [[likely]] {
        return kNotFound;
    }
    return look_up_for(address, size, info, __builtin_return_address(0));
}

MLC_API void ucs_memtype_cache_update(const void* address, std::size_t size, int type,
                                      std::uint8_t device, std::uint8_t flags) {
    Instance* ucx = attach(__builtin_return_address(0));
    if (ucx == nullptr || ucx->update == nullptr || size == 0) return;
    const bool is_cuda = type == kTypeCuda || type == kTypeCudaManaged;
    if (is_cuda) Buffer(address, size).report_transfer(address, 1);  // not a message's length
    if (ucx->verdicts == nullptr) return ucx->update(address, size, type, device, flags);

    const MemoryInfo entry{type, device, const_cast<void*>(address), size, flags};
    if (is_cuda && store_type(*ucx, entry)) return;
    // Host memory is what has no entry, so saying it must not slow every later lookup.
    if (type == kTypeHost) return remove_for_client(*ucx, address, size);
    update_for_client(*ucx, entry);
}

// The original would crash on the cache that was never made.
MLC_API void ucs_memtype_cache_remove(const void* address, std::size_t size) {
    Instance* ucx = attach(__builtin_return_address(0));
    if (ucx == nullptr || ucx->remove == nullptr) return;
    if (ucx->verdicts != nullptr) return remove_for_client(*ucx, address, size);
    if (ucx->cache == nullptr || ucx->has_cache()) ucx->remove(address, size);
}

MLC_API void mlc_internal_ucx_plugin_loaded(const void* loader) {
    Instance* ucx = instance_of(loader);
    if (ucx == nullptr || ucx->plugin.install != nullptr) return;
    ucx->plugin = {install_for_plugin, [](Handler* /*handler*/) {}, {}};
    add_installer(*ucx, ucx->plugin);
}

}  // extern "C"

}  // namespace mlc::adapter::ucx
