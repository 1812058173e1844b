// Copies, streams, events and graphs.

#include "runtime.hpp"

using namespace mlc::sim::runtime;  // NOLINT(google-build-using-namespace)

namespace {

template <Default kDefault>
cudaError_t copy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
    switch (kind) {
        case cudaMemcpyHostToDevice: return forward<"cuMemcpyHtoD", kDefault>(to, from, size);
        case cudaMemcpyDeviceToHost: return forward<"cuMemcpyDtoH", kDefault>(to, from, size);
        case cudaMemcpyDeviceToDevice: return forward<"cuMemcpyDtoD", kDefault>(to, from, size);
        default: return forward<"cuMemcpy", kDefault>(to, from, size);
    }
}

template <Default kDefault>
cudaError_t copy_async(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                       cudaStream_t stream) {
    switch (kind) {
        case cudaMemcpyHostToDevice:
            return forward<"cuMemcpyHtoDAsync", kDefault>(to, from, size, stream);
        case cudaMemcpyDeviceToHost:
            return forward<"cuMemcpyDtoHAsync", kDefault>(to, from, size, stream);
        case cudaMemcpyDeviceToDevice:
            return forward<"cuMemcpyDtoDAsync", kDefault>(to, from, size, stream);
        default: return forward<"cuMemcpyAsync", kDefault>(to, from, size, stream);
    }
}

}  // namespace

SIM_VARIANTS(cudaMemcpy, _ptds, (void* to, const void* from, size_t size, cudaMemcpyKind kind),
             copy<kDefault>(to, from, size, kind))

SIM_VARIANTS(cudaMemcpyAsync, _ptsz,
             (void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t stream),
             copy_async<kDefault>(to, from, size, kind, stream))

SIM_VARIANTS(cudaMemset, _ptds, (void* pointer, int value, size_t size),
             forward<"cuMemsetD8", kDefault>(pointer, static_cast<unsigned char>(value), size))

SIM_VARIANTS(cudaMemsetAsync, _ptsz, (void* pointer, int value, size_t size, cudaStream_t stream),
             forward<"cuMemsetD8Async", kDefault>(pointer, static_cast<unsigned char>(value), size,
                                                  stream))

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return forward<"cuStreamCreate">(stream, 0U); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
    return forward<"cuStreamCreate">(stream, flags);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
    return forward<"cuStreamCreateWithPriority">(stream, flags, priority);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return forward<"cuStreamDestroy">(stream); }

SIM_VARIANTS(cudaStreamGetId, _ptsz, (cudaStream_t stream, unsigned long long* id),
             forward<"cuStreamGetId", kDefault>(stream, id))

SIM_VARIANTS(cudaStreamQuery, _ptsz, (cudaStream_t stream),
             forward<"cuStreamQuery", kDefault>(stream))

SIM_VARIANTS(cudaStreamSynchronize, _ptsz, (cudaStream_t stream),
             forward<"cuStreamSynchronize", kDefault>(stream))

SIM_VARIANTS(cudaStreamWaitEvent, _ptsz, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
             forward<"cuStreamWaitEvent", kDefault>(stream, event, flags))

SIM_VARIANTS(cudaLaunchHostFunc, _ptsz,
             (cudaStream_t stream, cudaHostFn_t function, void* argument),
             forward<"cuLaunchHostFunc", kDefault>(stream, function, argument))

cudaError_t cudaEventCreate(cudaEvent_t* event) { return forward<"cuEventCreate">(event, 0U); }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
    return forward<"cuEventCreate">(event, flags);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) { return forward<"cuEventDestroy">(event); }

SIM_VARIANTS(cudaEventRecord, _ptsz, (cudaEvent_t event, cudaStream_t stream),
             forward<"cuEventRecord", kDefault>(event, stream))

cudaError_t cudaEventQuery(cudaEvent_t event) { return forward<"cuEventQuery">(event); }

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return forward<"cuEventSynchronize">(event); }

SIM_VARIANTS(cudaStreamBeginCapture, _ptsz, (cudaStream_t stream, cudaStreamCaptureMode mode),
             forward<"cuStreamBeginCapture", kDefault>(stream, mode))

SIM_VARIANTS(cudaStreamEndCapture, _ptsz, (cudaStream_t stream, cudaGraph_t* graph),
             forward<"cuStreamEndCapture", kDefault>(stream, graph))

SIM_VARIANTS(cudaStreamIsCapturing, _ptsz, (cudaStream_t stream, cudaStreamCaptureStatus* status),
             forward<"cuStreamIsCapturing", kDefault>(stream, status))

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
    return forward<"cuGraphCreate">(graph, flags);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return forward<"cuGraphDestroy">(graph); }

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                     const cudaGraphNode_t* after, size_t count,
                                     cudaMemAllocNodeParams* parameters) {
    return forward<"cuGraphAddMemAllocNode">(node, graph, after, count, parameters);
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                    const cudaGraphNode_t* after, size_t count, void* pointer) {
    return forward<"cuGraphAddMemFreeNode">(node, graph, after, count, pointer);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
    return forward<"cuGraphInstantiateWithFlags">(executable, graph, flags);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    return forward<"cuGraphExecDestroy">(executable);
}

SIM_VARIANTS(cudaGraphLaunch, _ptsz, (cudaGraphExec_t executable, cudaStream_t stream),
             forward<"cuGraphLaunch", kDefault>(executable, stream))

cudaError_t cudaDeviceGraphMemTrim(int device) { return forward<"cuDeviceGraphMemTrim">(device); }
