// Where UCX reaches the adapter, and what the adapter then decides to do.
#include <pthread.h>

#include <atomic>

#include "adapter/buffer.hpp"
#include "adapter/core_access.hpp"
#include "adapter/symbols.hpp"
#include "adapter/ucx/events.hpp"
#include "adapter/ucx/lookups.hpp"
#include "adapter/ucx/plugin.h"

namespace mlc::adapter::ucx {
namespace {

constinit Layout layout{};
constinit bool forwarding = false;
constinit std::atomic<bool> answering{false};

// UCX's cache can also hold memory that is not CUDA's, such as a network card's own. Once it does,
// an address that we call host is looked up in its cache as well.
constinit std::atomic<bool> has_foreign_memory{false};

constinit Original add_handler{"ucm_set_event_handler", "libucm.so.0"};
constinit Original original_lookup{"ucs_memtype_cache_lookup", "libucs.so.0"};
constinit Original original_update{"ucs_memtype_cache_update", "libucs.so.0"};

void decide() {
    if (!is_enabled("MEMLOCUS_UCX")) {
        return report_outcome({"ucx", false}, "UCX is left alone: MEMLOCUS_UCX is no");
    }
    if (state().driver_version == 0) {
        return report_outcome({"ucx", false}, "UCX is left alone: %s", state().reason);
    }
    const std::optional<Library> ucx = find_library();
    if (!ucx) return;
    layout = ucx->layout;

    // Claiming the events stops UCX from hooking CUDA, but also from hooking any other vendor's
    // runtime.
    const bool cuda_only = !serves_other_gpus();
    forwarding = forward_frees(*ucx);
    if (!forwarding) {
        refuse_events();
        report_outcome({"ucx", true},
                       "UCX %u.%u runs without its caches: free events are incomplete", ucx->major,
                       ucx->minor);
    } else {
        if (cuda_only) ucx->set_external(kMemoryTypeEvents);
        report_outcome({"ucx", true}, "feeding UCX %u.%u%s", ucx->major, ucx->minor,
                       cuda_only ? "" : ", beside its own hooks");
    }
    answering.store(cuda_only && is_enabled("UCX_MEMTYPE_CACHE"), std::memory_order_release);
}

// Must come before UCX adds its first handler of memory type events.
void attach() {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    start();
    pthread_once(&once, decide);
}

bool is_answering() {
    if (answering.load(std::memory_order_acquire)) [[likely]] {
        return true;
    }
    attach();
    return answering.load(std::memory_order_acquire);
}

Status ask_ucx(const void* caller, const void* address, std::size_t size, MemoryInfo* info) {
    auto* lookup = original_lookup.get<Status(const void*, std::size_t, MemoryInfo*)>(caller);
    return lookup != nullptr ? lookup(address, size, info) : kUnsupported;
}

// The plugin has replaced UCX's own hooks, so we must either forward events or refuse them.
// UCX may load the plugin before the modules that bring the driver, or another vendor's GPUs, so
// the decision waits for the first cache.
Status install_for_plugin(int events) {
    if ((events & kMemoryTypeEvents) == 0) return kOk;
    attach();
    if (!forwarding) return state().driver_version == 0 ? kOk : kUnsupported;
    forward_allocations();  // once the events are claimed, we are not asked again
    return kOk;
}

constinit Installer plugin{install_for_plugin, [](Handler* /*handler*/) {}, {}};

}  // namespace

extern "C" {

// Every UCX cache starts with this call, however and whenever UCX came to be loaded.
MLC_API Status ucm_set_event_handler(int events, int priority, Callback callback, void* arg) {
    auto* add = add_handler.get<decltype(ucm_set_event_handler)>(__builtin_return_address(0));
    if (add == nullptr) return kUnsupported;
    if ((events & kMemoryTypeEvents) != 0) attach();
    if ((events & kEventAlloc) != 0) forward_allocations();
    return add(events, priority, callback, arg);
}

// UCX makes its own cache in its first lookup. While we answer, it never does; so its inlined test
// for an empty cache stays false, and no allocation has to be announced to it.
MLC_API Status ucs_memtype_cache_lookup(const void* address, std::size_t size, MemoryInfo* info) {
    if (is_answering()) [[likely]] {
        const Status status = look_up(layout, address, size, *info);
        if (status != kNotFound || !has_foreign_memory.load(std::memory_order_acquire)) {
            return status;
        }
    }
    return ask_ucx(__builtin_return_address(0), address, size, info);
}

// Versions before 1.22 pass no flags, and ignore the ones that they are passed.
MLC_API void ucs_memtype_cache_update(const void* address, std::size_t size, int type,
                                      std::uint8_t device, std::uint8_t flags) {
    const void* caller = __builtin_return_address(0);
    const bool is_cuda = type == kTypeCuda || type == kTypeCudaManaged;
    if (is_cuda) Buffer(address, size).report_transfer(address, size);  // this is its first use
    if (is_answering()) {
        if (is_cuda) return store_type({type, device, const_cast<void*>(address), size, flags});
        if (type == kTypeHost || type == layout.unknown_type) return;
        MLC_ADAPTER_LOG(
            MLC_LOG_DEBUG,
            "ucx: %p is of memory type %d, which is not CUDA's; it goes in UCX's own cache",
            address, type);
        MemoryInfo unused{};
        ask_ucx(caller, address, size, &unused);  // makes the cache
        has_foreign_memory.store(true, std::memory_order_release);
    }
    auto* update = original_update.get<decltype(ucs_memtype_cache_update)>(caller);
    if (update != nullptr) update(address, size, type, device, flags);
}

MLC_API void mlc_internal_ucx_plugin_loaded() { add_installer(plugin); }

}  // extern "C"

}  // namespace mlc::adapter::ucx
