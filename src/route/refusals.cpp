#include "route/refusals.hpp"

namespace mlc::route {

Explanation explain(mlc_refusal_t refusal) {
    switch (refusal) {
        case MLC_REFUSAL_NONE: return {"the path is usable"};
        case MLC_REFUSAL_OTHER_PROCESS: return {"an address means nothing in another process"};
        case MLC_REFUSAL_SAME_PROCESS: return {"a process cannot import its own memory"};
        case MLC_REFUSAL_OTHER_NODE: return {"this kind of handle does not leave its node"};
        case MLC_REFUSAL_SAME_NODE: return {"the peer is not across a network"};
        case MLC_REFUSAL_NO_PEER_ACCESS:
            return {"the peer's GPU cannot access this one's memory",
                    "place the two on GPUs that `nvidia-smi topo -p2p r` shows as connected"};
        case MLC_REFUSAL_HOST_MEMORY:
            return {"it is host memory", "use shared memory for it, or allocate it on the device"};
        case MLC_REFUSAL_MANAGED_MEMORY:
            return {"managed memory migrates, so it can be neither exported nor registered",
                    "allocate message buffers with cudaMalloc or mlc_pool_alloc"};
        case MLC_REFUSAL_POOL_MEMORY:
            return {"memory from cudaMallocAsync or a CUDA pool is unfit for legacy IPC and RDMA",
                    "allocate message buffers with cudaMalloc or mlc_pool_alloc"};
        case MLC_REFUSAL_VMM_MEMORY:
            return {"memory from cuMemMap is unfit for legacy IPC",
                    "allocate message buffers with cudaMalloc or mlc_pool_alloc (in PyTorch, turn "
                    "expandable_segments off)"};
        case MLC_REFUSAL_GRAPH_MEMORY:
            return {
                "a graph's memory can be neither exported nor registered",
                "allocate message buffers before the capture, with cudaMalloc or mlc_pool_alloc"};
        case MLC_REFUSAL_VARIABLE:
            return {"a module's variable can be neither exported nor registered",
                    "copy it to a buffer from cudaMalloc or mlc_pool_alloc"};
        case MLC_REFUSAL_IMPORTED:
            return {
                "it belongs to another process, another API or a module, and cannot be passed on",
                "have its owner export it, or copy it to a buffer from cudaMalloc"};
        case MLC_REFUSAL_PLAIN_MEMORY:
            return {"cudaMalloc memory has no shareable handle",
                    "use legacy IPC, or allocate it from a pool that has a handle type"};
        case MLC_REFUSAL_NO_HANDLE_TYPE:
            return {
                "it was created without a handle type that reaches this peer",
                "set handleTypes on its pool (the default pool has none), or requestedHandleTypes "
                "for cuMemCreate"};
        case MLC_REFUSAL_NO_RDMA_FLAG:
            return {"it was not created for GPUDirect RDMA",
                    "set allocFlags.gpuDirectRDMACapable for cuMemCreate"};
        case MLC_REFUSAL_SEVERAL_ALLOCATIONS:
            return {"the range spans several allocations, and each has a handle of its own",
                    "send it in pieces that end where the allocations do, or map larger chunks"};
        case MLC_REFUSAL_DEVICE:
            return {"this GPU or its driver does not offer the path",
                    "use a data-centre GPU with NVIDIA's open kernel modules"};
    }
    return {"unknown refusal"};
}

}  // namespace mlc::route
