#include "pool/overrides.hpp"

#include "base/log.hpp"
#include "cuda/hooks/override.hpp"
#include "pool/pool_table.hpp"
#include "stream/order.hpp"

namespace mlc::pool {

constinit thread_local bool keeps_slabs = false;

namespace {

namespace entry = cuda::entry;

// Only context events can show that freeing a slab would wait for no kernel.
template <class... Parameters>
Result on_allocate(cuda::Next<Parameters...> next, Parameters... arguments) {
    const Result result = next(arguments...);
    const bool again = result == cuda::kOutOfMemory && !keeps_slabs &&
                       stream::has_context_events() && trim_pools_of_idle_contexts();
    return again ? next(arguments...) : result;
}

template <class... Entries>
constexpr std::array kOverridesOf{cuda::kOverride<Entries, on_allocate>...};

constexpr auto kOverrides =
    kOverridesOf<entry::cuMemAlloc_v2, entry::cuMemAllocPitch_v2, entry::cuMemAllocManaged,
                 entry::cuMemAllocHost_v2, entry::cuMemHostAlloc, entry::cuMemCreate,
                 entry::cuMemAllocAsync, entry::cuMemAllocAsync_ptsz,
                 entry::cuMemAllocFromPoolAsync, entry::cuMemAllocFromPoolAsync_ptsz>;

constinit std::atomic<bool> installed{false};

}  // namespace

void install_overrides() {
    if (installed.load() || !stream::hooks_see_streams() || installed.exchange(true)) return;
    stream::follow_events();
    if (const auto refusal = cuda::install_overrides(calls(), cuda::Stage::kPool, kOverrides)) {
        MLC_DEBUG_LOG("slab pools cannot yield to other allocators: %s", refusal->c_str());
    }
}

}  // namespace mlc::pool
