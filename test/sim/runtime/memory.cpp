// Every way in which the runtime makes an address begin or end.

#include "runtime.hpp"

using namespace mlc::sim::runtime;  // NOLINT(google-build-using-namespace)

constexpr unsigned kElementSize = 4;

cudaError_t cudaMalloc(void** pointer, size_t size) {
    if (size != 0 || !pointer) return forward<"cuMemAlloc">(pointer, size);
    *pointer = nullptr;
    return report(enter());
}

cudaError_t cudaFree(void* pointer) {
    return pointer ? forward<"cuMemFree">(pointer) : report(enter());
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* pointer, cudaExtent extent) {
    if (!pointer) return report(cudaErrorInvalidValue);
    *pointer = {nullptr, 0, extent.width, extent.height};
    return forward<"cuMemAllocPitch">(&pointer->ptr, &pointer->pitch, extent.width,
                                      extent.height * extent.depth, kElementSize);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
    enum { kMemoryType = 2, kDevicePointer, kHostPointer, kIsManaged = 8, kDeviceOrdinal };
    if (!attributes) return report(cudaErrorInvalidValue);
    unsigned managed = 0;
    const int wanted[] = {kMemoryType, kDevicePointer, kHostPointer, kIsManaged, kDeviceOrdinal};
    void* outputs[] = {&attributes->type, &attributes->devicePointer, &attributes->hostPointer,
                       &managed, &attributes->device};
    const cudaError_t error = forward<"cuPointerGetAttributes">(5U, wanted, outputs, pointer);
    if (managed) attributes->type = cudaMemoryTypeManaged;
    return error;
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
    return forward<"cuMemAllocPitch">(pointer, pitch, width, height, kElementSize);
}

cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned flags) {
    return forward<"cuMemAllocManaged">(pointer, size, flags);
}

cudaError_t cudaMallocHost(void** pointer, size_t size) {
    return forward<"cuMemHostAlloc">(pointer, size, 0U);
}

cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned flags) {
    return forward<"cuMemHostAlloc">(pointer, size, flags);
}

cudaError_t cudaFreeHost(void* pointer) { return forward<"cuMemFreeHost">(pointer); }

cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned flags) {
    return forward<"cuMemHostRegister">(pointer, size, flags);
}

cudaError_t cudaHostUnregister(void* pointer) { return forward<"cuMemHostUnregister">(pointer); }

cudaError_t cudaHostGetDevicePointer(void** result, void* pointer, unsigned flags) {
    return forward<"cuMemHostGetDevicePointer">(result, pointer, flags);
}

cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
    return forward<"cuMemGetInfo">(available, total);
}

SIM_VARIANTS(cudaMallocAsync, _ptsz, (void** pointer, size_t size, cudaStream_t stream),
             forward<"cuMemAllocAsync", kDefault>(pointer, size, stream))

SIM_VARIANTS(cudaMallocFromPoolAsync, _ptsz,
             (void** pointer, size_t size, cudaMemPool_t pool, cudaStream_t stream),
             forward<"cuMemAllocFromPoolAsync", kDefault>(pointer, size, pool, stream))

SIM_VARIANTS(cudaFreeAsync, _ptsz, (void* pointer, cudaStream_t stream),
             forward<"cuMemFreeAsync", kDefault>(pointer, stream))

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
    return forward<"cuDeviceGetDefaultMemPool">(pool, device);
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
    return forward<"cuDeviceGetMemPool">(pool, device);
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
    return forward<"cuDeviceSetMemPool">(device, pool);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
    return forward<"cuMemPoolCreate">(pool, properties);
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) { return forward<"cuMemPoolDestroy">(pool); }

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t size) {
    return forward<"cuMemPoolTrimTo">(pool, size);
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
    return forward<"cuMemPoolGetAttribute">(pool, attribute, value);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
    return forward<"cuMemPoolSetAttribute">(pool, attribute, value);
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* access,
                                 size_t count) {
    return forward<"cuMemPoolSetAccess">(pool, access, count);
}

cudaError_t cudaMemPoolExportToShareableHandle(void* handle, cudaMemPool_t pool,
                                               cudaMemAllocationHandleType type, unsigned flags) {
    return forward<"cuMemPoolExportToShareableHandle">(handle, pool, type, std::uint64_t{flags});
}

cudaError_t cudaMemPoolImportFromShareableHandle(cudaMemPool_t* pool, void* handle,
                                                 cudaMemAllocationHandleType type, unsigned flags) {
    return forward<"cuMemPoolImportFromShareableHandle">(pool, handle, type, std::uint64_t{flags});
}

cudaError_t cudaMemPoolExportPointer(cudaMemPoolPtrExportData* data, void* pointer) {
    return forward<"cuMemPoolExportPointer">(data, pointer);
}

cudaError_t cudaMemPoolImportPointer(void** pointer, cudaMemPool_t pool,
                                     cudaMemPoolPtrExportData* data) {
    return forward<"cuMemPoolImportPointer">(pointer, pool, data);
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer) {
    return forward<"cuIpcGetMemHandle">(handle, pointer);
}

cudaError_t cudaIpcOpenMemHandle(void** pointer, cudaIpcMemHandle_t handle, unsigned flags) {
    return forward<"cuIpcOpenMemHandle">(pointer, handle, flags);
}

cudaError_t cudaIpcCloseMemHandle(void* pointer) { return forward<"cuIpcCloseMemHandle">(pointer); }

cudaError_t cudaImportExternalMemory(cudaExternalMemory_t* memory,
                                     const cudaExternalMemoryHandleDesc* description) {
    return forward<"cuImportExternalMemory">(memory, description);
}

cudaError_t cudaExternalMemoryGetMappedBuffer(void** pointer, cudaExternalMemory_t memory,
                                              const cudaExternalMemoryBufferDesc* description) {
    return forward<"cuExternalMemoryGetMappedBuffer">(pointer, memory, description);
}

cudaError_t cudaDestroyExternalMemory(cudaExternalMemory_t memory) {
    return forward<"cuDestroyExternalMemory">(memory);
}

cudaError_t cudaGraphicsMapResources(int count, cudaGraphicsResource_t* resources,
                                     cudaStream_t stream) {
    return forward<"cuGraphicsMapResources">(count, resources, stream);
}

cudaError_t cudaGraphicsUnmapResources(int count, cudaGraphicsResource_t* resources,
                                       cudaStream_t stream) {
    return forward<"cuGraphicsUnmapResources">(count, resources, stream);
}

cudaError_t cudaGraphicsResourceGetMappedPointer(void** pointer, size_t* size,
                                                 cudaGraphicsResource_t resource) {
    return forward<"cuGraphicsResourceGetMappedPointer">(pointer, size, resource);
}

cudaError_t cudaGraphicsUnregisterResource(cudaGraphicsResource_t resource) {
    return forward<"cuGraphicsUnregisterResource">(resource);
}
