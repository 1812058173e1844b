#include "zero_copy/pools/peer_access.hpp"

#include "base/log.hpp"
#include "base/malloc_ptr.hpp"
#include "stream/context.hpp"
#include "zero_copy/pools/state.hpp"

namespace mlc::zero_copy::pools {
namespace {

// Never freed. One without an owner is spare.
struct PeerLink {
    Context owner = nullptr;
    Device peer = 0;
    Context enabled_in = nullptr;  // null while the peer has no context
    bool program_enabled = false;
    PeerLink* next = nullptr;
};

constinit PeerLink* links MLC_GUARDED_BY(pools_lock) = nullptr;

PeerLink* find_link(FunctionRef<bool(const PeerLink&)> matches) MLC_REQUIRES(pools_lock) {
    PeerLink* link = links;
    while (link != nullptr && !matches(*link)) link = link->next;
    return link;
}

bool add_link(Context owner, Device peer) {
    MallocPtr<PeerLink> created(malloc_object<PeerLink>());
    const Lock lock(pools_lock);
    if (find_link([&](const PeerLink& link) { return link.owner == owner && link.peer == peer; })) {
        return true;
    }
    PeerLink* link = find_link([](const PeerLink& spare) { return spare.owner == nullptr; });
    if (link == nullptr) {
        if (!created) return false;
        created->next = links;
        link = links = created.release();
    }
    *link = {.owner = owner, .peer = peer, .next = link->next};
    return true;
}

Result enable_links(Device peer, Context context) {
    for (;;) {
        PeerLink* link = nullptr;
        Context owner = nullptr;
        {
            const Lock lock(pools_lock);
            link = find_link([&](const PeerLink& one) {
                return one.owner != nullptr && one.peer == peer && one.enabled_in == nullptr;
            });
            if (link == nullptr) return kSuccess;
            owner = link->owner;
        }
        const stream::ScopedContext scope(context);
        const Result result = calls().enable_peer_access(owner, 0);
        if (result != kSuccess && result != cuda::kPeerAccessAlreadyEnabled) {
            log(MLC_LOG_WARN, "zero-copy pools: device %d gets no access to a pool: CUDA error %d",
                peer, result);
            return result;
        }
        const Lock lock(pools_lock);
        if (link->owner != owner) continue;
        // Of two threads that enable it at once, the one that succeeded knows better.
        if (result == kSuccess || link->enabled_in == nullptr) {
            link->program_enabled = result != kSuccess;
        }
        link->enabled_in = context;
    }
}

Result open_to(Device peer, Context owner) {
    if (!add_link(owner, peer)) return cuda::kOutOfMemory;
    const Context context = active_primary_context(peer);
    return context != nullptr ? enable_links(peer, context) : kSuccess;
}

// Notes the program's wish, and returns its last one. Nothing if no pool needs this access.
std::optional<bool> exchange_wish(Context owner, bool enabled) {
    Context current = nullptr;
    if (calls().current_context(&current) != kSuccess || current == nullptr) return std::nullopt;
    const Lock lock(pools_lock);
    PeerLink* link = find_link(
        [&](const PeerLink& one) { return one.owner == owner && one.enabled_in == current; });
    if (link == nullptr) return std::nullopt;
    return std::exchange(link->program_enabled, enabled);
}

}  // namespace

Result open_to_peers(Handle pool, Device home, Context owner) {
    int count = 0;
    if (const Result result = calls().device_count(&count)) return result;
    for (Device peer = 0; peer < count; ++peer) {
        cuda::Location location{.id = peer};
        int flags = 0;
        if (peer == home || calls().pool_access(&flags, pool, &location) != kSuccess ||
            flags == 0) {
            continue;
        }
        if (const Result result = open_to(peer, owner)) return result;
    }
    return kSuccess;
}

void on_primary_context_begun(Device device, Context context) { enable_links(device, context); }

void forget_peer_access_to(Context ended) {
    const Lock lock(pools_lock);
    for (PeerLink* link = links; link != nullptr; link = link->next) {
        if (link->owner == ended) *link = {.next = link->next};
    }
}

void forget_peer_access_from(Device device) {
    const Lock lock(pools_lock);
    for (PeerLink* link = links; link != nullptr; link = link->next) {
        if (link->peer == device) link->enabled_in = nullptr;
    }
}

Result on_enable_peer_access(cuda::Next<Context, unsigned> next, Context owner, unsigned flags) {
    const std::optional<bool> before = flags == 0 ? exchange_wish(owner, true) : std::nullopt;
    if (!before) return next(owner, flags);
    return *before ? cuda::kPeerAccessAlreadyEnabled : kSuccess;
}

Result on_disable_peer_access(cuda::Next<Context> next, Context owner) {
    const std::optional<bool> before = exchange_wish(owner, false);
    if (!before) return next(owner);
    return *before ? kSuccess : cuda::kPeerAccessNotEnabled;
}

}  // namespace mlc::zero_copy::pools
