// Where UCX reaches the adapter, and what the adapter then decides to do.
#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "adapter/buffer.hpp"
#include "adapter/core_access.hpp"
#include "adapter/symbols.hpp"
#include "adapter/ucx/clients.hpp"
#include "adapter/ucx/dma_buf.hpp"
#include "adapter/ucx/events.hpp"
#include "adapter/ucx/layout.hpp"
#include "adapter/ucx/lookups.hpp"
#include "adapter/ucx/plugin.h"
#include "adapter/ucx/refusal.hpp"
#include "hook/elf_object.hpp"

namespace mlc::adapter::ucx {
namespace {

// For a program that has libucm without libucs.
constinit Original add_handler{"ucm_set_event_handler", "libucm.so.0"};

// Their hooks raise the same events as CUDA's.
bool serves_other_gpus(const Copy& copy) {
    constexpr std::array kModules{"libuct_rocm", "libucm_rocm", "libuct_ze", "libucm_ze",
                                  "libuct_gaudi"};
    return std::ranges::any_of(
        kModules, [&](const char* name) { return find_module(copy, name) != nullptr; });
}

void decide(Copy& copy) {
    if (!is_enabled("MEMLOCUS_UCX")) {
        return report_outcome({"ucx", false}, "UCX is left alone: MEMLOCUS_UCX is no");
    }
    if (state().driver_version == 0) {
        return report_outcome({"ucx", false}, "UCX is left alone: %s", state().reason);
    }
    const auto name = name_of(copy);
    const std::optional<Layout> layout = copy.is_complete() ? probe_layout(copy.ucs) : std::nullopt;
    if (!layout) {
        return report_outcome({"ucx", false, MLC_LOG_WARN},
                              "%s is left alone: its memtype cache is like none from 1.13 to 1.22",
                              name.data());
    }
    copy.layout = *layout;
    guard_dma_buf_exports(copy);

    // Claiming the events stops UCX from hooking CUDA, but also from hooking any other vendor's
    // runtime.
    const bool cuda_only = !serves_other_gpus(copy);
    if (cuda_only && is_enabled("UCX_MEMTYPE_CACHE")) copy.verdicts = make_verdicts();
    copy.forwarding = forward_frees(copy, copy.verdicts != nullptr ? hear_client_event : nullptr);
    if (!copy.forwarding) {
        refuse_events(copy);
        report_outcome({"ucx", true}, "%s runs without its caches: free events are incomplete",
                       name.data());
    } else {
        if (cuda_only) copy.set_external(kMemoryTypeEvents);
        report_outcome({"ucx", true}, "feeding %s%s", name.data(),
                       cuda_only ? "" : ", beside its own hooks");
    }
}

// The caller's copy. This must come before it adds its first handler of memory type events.
Copy* attach(const void* caller) {
    Copy* copy = copy_of(caller);
    if (copy == nullptr || copy->attached.load(std::memory_order_acquire)) return copy;
    start();
    run_once(copy->once, decide, *copy);
    copy->attached.store(true, std::memory_order_release);
    return copy;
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
        if (!object.contains(caller)) return;
        object.for_each_export([&](const char* name, const Elf64_Sym& symbol) {
            const Range code = Range::at(object.bias() + symbol.st_value, symbol.st_size);
            if (code.contains(address) && std::string_view(name).ends_with("_nbx"))
                is_inside = true;
        });
    });
    slot = address << 1 | (is_inside ? 1 : 0);
    return is_inside;
}

[[gnu::noinline]] Status look_up_for(const void* address, std::size_t size, MemoryInfo* info,
                                     const void* caller) {
    Copy* copy = attach(caller);
    if (copy == nullptr || copy->lookup == nullptr) return kUnsupported;
    if (copy->verdicts == nullptr) return copy->lookup(address, size, info);
    if (!copy->has_looked_up && !copy->has_looked_up.exchange(true)) --doubts_about_host_memory;
    const Status status = look_up(*copy, address, size, *info);
    if (status == kOk && is_reporting() && begins_message(caller)) {
        Buffer(address, size).report_transfer(address, size);
    }
    if (!copy->has_client_entries) return status;
    return add_client_entries(*copy, address, size, status, *info);
}

// The plugin has replaced UCX's own hooks, so we must either forward events or refuse them.
// UCX may load the plugin before the modules that bring the driver, or another vendor's GPUs, so
// the decision waits for the first cache.
Status install_for_plugin(int events) {
    if ((events & kMemoryTypeEvents) == 0) return kOk;
    Copy* copy = attach(__builtin_return_address(0));
    if (copy == nullptr) return kUnsupported;
    if (copy->forwarding) {
        forward_allocations(*copy);  // once the events are claimed, we are not asked again
        return kOk;
    }
    if (state().driver_version == 0) return kOk;
    explain_refusal(*copy, "the plugin, which replaces UCX's hooks, cannot give them here");
    return kUnsupported;
}

}  // namespace

extern "C" {

// Every UCX cache starts with this call, however and whenever UCX came to be loaded.
MLC_API Status ucm_set_event_handler(int events, int priority, Callback callback, void* arg) {
    const void* caller = __builtin_return_address(0);
    Copy* copy = (events & kMemoryTypeEvents) != 0 ? attach(caller) : copy_of(caller);
    if (copy != nullptr && (events & kEventAlloc) != 0) forward_allocations(*copy);
    auto* add = copy != nullptr ? copy->add_handler : add_handler.get<AddHandler>(caller);
    return add != nullptr ? add(events, priority, callback, arg) : kUnsupported;
}

// UCX makes its own cache in its first lookup. While we answer, it never does; so its inlined test
// for an empty cache stays false, and no allocation has to be announced to it.
MLC_API Status ucs_memtype_cache_lookup(const void* address, std::size_t size, MemoryInfo* info) {
    if (doubts_about_host_memory.load(std::memory_order_relaxed) == 0 &&
        mlc_is_host(address, size) != 0) [[likely]] {
        return kNotFound;
    }
    return look_up_for(address, size, info, __builtin_return_address(0));
}

MLC_API void ucs_memtype_cache_update(const void* address, std::size_t size, int type,
                                      std::uint8_t device, std::uint8_t flags) {
    Copy* copy = attach(__builtin_return_address(0));
    if (copy == nullptr || copy->update == nullptr || size == 0) return;
    const bool is_cuda = type == kTypeCuda || type == kTypeCudaManaged;
    if (is_cuda) Buffer(address, size).report_transfer(address, 1);  // not a message's length
    if (copy->verdicts == nullptr) return copy->update(address, size, type, device, flags);

    const MemoryInfo entry{type, device, const_cast<void*>(address), size, flags};
    if (is_cuda && store_type(*copy, entry)) return;
    // Host memory is what has no entry, so saying it must not slow every later lookup.
    if (type == kTypeHost) return remove_for_client(*copy, address, size);
    update_for_client(*copy, entry);
}

// The original would crash on the cache that was never made.
MLC_API void ucs_memtype_cache_remove(const void* address, std::size_t size) {
    Copy* copy = attach(__builtin_return_address(0));
    if (copy == nullptr || copy->remove == nullptr) return;
    if (copy->verdicts != nullptr) return remove_for_client(*copy, address, size);
    if (copy->cache == nullptr || copy->has_cache()) copy->remove(address, size);
}

MLC_API void mlc_internal_ucx_plugin_loaded(const void* loader) {
    Copy* copy = copy_of(loader);
    if (copy == nullptr || copy->plugin.install != nullptr) return;
    copy->plugin = {install_for_plugin, [](Handler* /*handler*/) {}, {}};
    add_installer(*copy, copy->plugin);
}

}  // extern "C"

}  // namespace mlc::adapter::ucx
