#include "route/route.hpp"

#include "base/assert.hpp"
#include "base/log.hpp"
#include "cuda/driver.hpp"
#include "route/refusals.hpp"
#include "route/vmm_range.hpp"

namespace mlc::route {
namespace {

using cuda::DeviceAttribute;

bool has_capability(const Buffer& buffer, unsigned capabilities) {
    return (buffer.first.capabilities & capabilities) != 0;
}

bool is_host(const Buffer& buffer) {
    return buffer.first.kind == MLC_KIND_HOST || buffer.first.kind == MLC_KIND_PINNED;
}

bool device_has(const Buffer& buffer, DeviceAttribute attribute) {
    int value = 0;
    return cuda::driver()->device_attribute(&value, attribute, buffer.first.device) ==
               cuda::kSuccess &&
           value != 0;
}

// For the paths on which the peer's GPU touches the memory itself.
mlc_refusal_t check_peer_access(const Buffer& buffer, const mlc_peer_t& peer) {
    if (buffer.first.kind != MLC_KIND_DEVICE || (peer.flags & MLC_PEER_HAS_DEVICE) == 0 ||
        peer.locality == MLC_PEER_REMOTE || peer.device == buffer.first.device) {
        return MLC_REFUSAL_NONE;
    }
    int can = 0;
    cuda::driver()->can_access_peer(&can, peer.device, buffer.first.device);
    return can != 0 ? MLC_REFUSAL_NONE : MLC_REFUSAL_NO_PEER_ACCESS;
}

// The refusal that names the type of memory, for when that type is what prevents a path.
mlc_refusal_t refusal_for_memory_type(const Buffer& buffer) {
    if (is_host(buffer)) return MLC_REFUSAL_HOST_MEMORY;
    if (buffer.first.origin == MLC_ORIGIN_VARIABLE) return MLC_REFUSAL_VARIABLE;
    if (buffer.first.kind == MLC_KIND_MANAGED) return MLC_REFUSAL_MANAGED_MEMORY;
    switch (buffer.first.origin) {
        case MLC_ORIGIN_POOL: return MLC_REFUSAL_POOL_MEMORY;
        case MLC_ORIGIN_VMM: return MLC_REFUSAL_VMM_MEMORY;
        case MLC_ORIGIN_GRAPH: return MLC_REFUSAL_GRAPH_MEMORY;
        case MLC_ORIGIN_PLAIN: return MLC_REFUSAL_DEVICE;
        default: return MLC_REFUSAL_IMPORTED;
    }
}

mlc_refusal_t check_direct(const Buffer& buffer, const mlc_peer_t& peer) {
    if (peer.locality != MLC_PEER_THIS_PROCESS) return MLC_REFUSAL_OTHER_PROCESS;
    return check_peer_access(buffer, peer);
}

mlc_refusal_t check_legacy_ipc(const Buffer& buffer, const mlc_peer_t& peer) {
    if (peer.locality == MLC_PEER_THIS_PROCESS) return MLC_REFUSAL_SAME_PROCESS;
    if (peer.locality == MLC_PEER_REMOTE) return MLC_REFUSAL_OTHER_NODE;
    if (!has_capability(buffer, MLC_CAP_LEGACY_IPC)) return refusal_for_memory_type(buffer);
    return buffer.spans_allocations() ? MLC_REFUSAL_SEVERAL_ALLOCATIONS
                                      : check_peer_access(buffer, peer);
}

mlc_refusal_t check_handle(const Buffer& buffer, const mlc_peer_t& peer) {
    const bool remote = peer.locality == MLC_PEER_REMOTE;
    if (peer.locality == MLC_PEER_THIS_PROCESS) return MLC_REFUSAL_SAME_PROCESS;
    if (remote && (peer.flags & MLC_PEER_SAME_FABRIC) == 0) return MLC_REFUSAL_OTHER_NODE;

    const mlc_origin_t origin = buffer.first.origin;
    if (origin != MLC_ORIGIN_POOL && origin != MLC_ORIGIN_VMM) {
        const mlc_refusal_t refusal = refusal_for_memory_type(buffer);
        return refusal == MLC_REFUSAL_DEVICE ? MLC_REFUSAL_PLAIN_MEMORY : refusal;
    }
    if (!has_capability(buffer, MLC_CAP_HANDLE_FABRIC | (remote ? 0 : MLC_CAP_HANDLE_FD))) {
        return buffer.first.kind == MLC_KIND_MANAGED ? MLC_REFUSAL_MANAGED_MEMORY
                                                     : MLC_REFUSAL_NO_HANDLE_TYPE;
    }
    return buffer.spans_allocations() ? MLC_REFUSAL_SEVERAL_ALLOCATIONS
                                      : check_peer_access(buffer, peer);
}

mlc_refusal_t check_network(const Buffer& buffer, const mlc_peer_t& peer, DeviceAttribute needed) {
    if (peer.locality != MLC_PEER_REMOTE) return MLC_REFUSAL_SAME_NODE;
    if (is_host(buffer)) {
        // A network card accepts any memory that the CPU can read. For a host VMM mapping we
        // cannot tell whether the CPU can.
        const bool ordinary =
            needed == DeviceAttribute::kRdmaSupported && buffer.first.origin != MLC_ORIGIN_VMM;
        return ordinary ? MLC_REFUSAL_NONE : MLC_REFUSAL_HOST_MEMORY;
    }
    if (!device_has(buffer, needed)) return MLC_REFUSAL_DEVICE;
    if (!has_capability(buffer, MLC_CAP_RDMA)) {
        const mlc_refusal_t refusal = refusal_for_memory_type(buffer);
        return refusal == MLC_REFUSAL_VMM_MEMORY ? MLC_REFUSAL_NO_RDMA_FLAG : refusal;
    }
    if (!buffer.spans_allocations()) return MLC_REFUSAL_NONE;
    // CUDA promises this for a dma-buf only, not for registration by address.
    const bool exportable =
        needed == DeviceAttribute::kDmaBufSupported && is_uniform_vmm_range(buffer.range);
    return exportable ? MLC_REFUSAL_NONE : MLC_REFUSAL_SEVERAL_ALLOCATIONS;
}

}  // namespace

mlc_route_t plan(const Buffer& buffer, const mlc_peer_t& peer) {
    MLC_ASSERT(!buffer.range.empty() && buffer.first.kind != MLC_KIND_UNKNOWN);
    mlc_route_t route{};
    const auto consider = [&](mlc_path_t path, mlc_refusal_t refusal) {
        MLC_TRACE_LOG("route: %zu bytes at %p, path %d: %s", buffer.range.length(),
                      pointer_to(buffer.range.begin), path, explain(refusal).reason);
        route.refusals[path] = refusal;
        if (refusal == MLC_REFUSAL_NONE) route.paths[route.count++] = path;
    };
    consider(MLC_PATH_DIRECT, check_direct(buffer, peer));
    consider(MLC_PATH_LEGACY_IPC, check_legacy_ipc(buffer, peer));
    consider(MLC_PATH_HANDLE, check_handle(buffer, peer));
    consider(MLC_PATH_RDMA, check_network(buffer, peer, DeviceAttribute::kRdmaSupported));
    consider(MLC_PATH_DMABUF, check_network(buffer, peer, DeviceAttribute::kDmaBufSupported));
    consider(MLC_PATH_STAGED, MLC_REFUSAL_NONE);
    return route;
}

}  // namespace mlc::route
