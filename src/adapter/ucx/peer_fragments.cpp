#include "adapter/ucx/peer_fragments.hpp"

#include "base/log.hpp"
#include "base/mutex.hpp"
#include "base/strings.hpp"
#include "cuda/hooks/override.hpp"
#include "hook/elf_object.hpp"
#include "hook/import_patch.hpp"
#include "stream/capture.hpp"
#include "transfer/first_waits.hpp"

namespace mlc::adapter::ucx {
namespace {

using RemoteKey = std::array<std::uintptr_t, 3>;  // uct_rkey_bundle_t

// Releasing the key unmaps the fragment. That must follow the unpinning, or the driver would take
// the next mapping at that address for the old one.
struct Mapping {
    // XPMEM may give the next mapping the address of one that is still open.
    bool has_own_address() const {
        return component != nullptr &&
               (component == std::string_view("sysv") || component == std::string_view("posix"));
    }

    void* pinned = nullptr;
    const char* component = nullptr;  // a uct_component_t, which begins with its name
    RemoteKey key{};
};

constinit hook::Forward<void(void* context, void* fragment)> ucx_drop;
constinit hook::Forward<int(const char* component, const RemoteKey* key)> ucx_release;

[[gnu::tls_model("initial-exec")]] constinit thread_local Mapping* dropping = nullptr;

constinit Mutex lock;
constinit std::array<Mapping, 4096> kept MLC_GUARDED_BY(lock){};
constinit std::size_t kept_count MLC_GUARDED_BY(lock) = 0;

bool keep(const Mapping& mapping) {
    const Lock held(lock);
    if (kept_count == kept.size()) return false;
    kept[kept_count++] = mapping;
    return true;
}

bool has_kept() {
    const Lock held(lock);
    return kept_count != 0;
}

std::optional<Mapping> take_kept() {
    const Lock held(lock);
    return kept_count != 0 ? std::optional(kept[--kept_count]) : std::nullopt;
}

void unmap(const Mapping& mapping) {
    cuda::driver()->unpin_host(mapping.pinned);
    if (mapping.component != nullptr) ucx_release(mapping.component, &mapping.key);
}

cuda::Result on_unpin(cuda::Next<void*> next, void* address) {
    if (dropping == nullptr) return next(address);
    dropping->pinned = address;
    return cuda::kSuccess;
}

int on_release(const char* component, const RemoteKey* key) {
    if (dropping == nullptr || dropping->pinned == nullptr) return ucx_release(component, key);
    dropping->component = component;
    dropping->key = *key;
    return 0;
}

void on_drop(void* context, void* fragment) {
    Mapping mapping;
    dropping = &mapping;
    ucx_drop(context, fragment);
    dropping = nullptr;
    if (mapping.pinned == nullptr) return;
    if (mapping.has_own_address() && !transfer::may_wait_for_context() && keep(mapping)) return;
    unmap(mapping);
    while (has_kept() && transfer::may_wait_for_context()) {
        if (const std::optional<Mapping> older = take_kept()) unmap(*older);
    }
}

std::optional<Text> stand_before(const void* libucp) {
    static constexpr std::array kOverrides{
        cuda::kOverride<cuda::entry::cuMemHostUnregister, on_unpin>};
    std::array patches{ucx_release.patch("uct_rkey_release", on_release),
                       ucx_drop.patch("ucp_ep_peer_mem_destroy", on_drop)};
    if (auto why_not = hook::patch_imports_of(libucp, patches)) return why_not;
    if (patches[0].redirected == 0) return Text::format("it does not import uct_rkey_release");
    return install_overrides(*cuda::driver(), cuda::Stage::kTransfer, kOverrides);
}

}  // namespace

void put_off_unpinning_fragments() {
    static constinit std::atomic<bool> has_tried{false};
    if (cuda::driver() == nullptr || !stream::hooks_see_streams() || has_tried.exchange(true))
        return;
    const void* libucp = nullptr;
    hook::for_each_object([&](const hook::Object& object, const char* path) {
        if (has_prefix(file_name(path), "libucp.")) libucp = object.dynamic_section();
    });
    if (libucp == nullptr) return;
    if (const std::optional<Text> why_not = stand_before(libucp))
        log(MLC_LOG_DIAG, "UCX may wait for kernels as messages grow: %s", why_not->c_str());
}

}  // namespace mlc::adapter::ucx
