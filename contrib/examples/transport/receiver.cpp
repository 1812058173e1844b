#include "receiver.hpp"

#include <cstdio>

namespace transport {
namespace {

void* as_handle(const Descriptor& shared) {
    return reinterpret_cast<void*>(std::intptr_t{shared.get()});  // NOLINT(*-int-to-ptr)
}

CUmemAccessDesc own_access() {
    CUdevice device = 0;
    CHECK_CUDA(cuCtxGetDevice, &device);
    return {{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
}

}  // namespace

std::size_t Receiver::receive(void* buffer, std::size_t capacity) {
    for (;;) {
        Request request{};
        Reply reply{};
        const Descriptor shared = channel_.read(&request, sizeof request);
        try {
            if (request.source != Source::kNone) copy(request, shared, buffer, capacity);
        } catch (const Error& error) {
            std::snprintf(reply.error, sizeof reply.error, "%s", error.what());
        }
        const bool failed = reply.error[0] != '\0';

        // Unmap first: the reply lets the sender free the memory.
        if (failed || !request.keep) mappings_.erase(request.id);
        channel_.write(&reply, sizeof reply);
        if (!failed && request.source != Source::kNone) return request.length;
    }
}

void Receiver::copy(Request& request, const Descriptor& shared, void* buffer,
                    std::size_t capacity) {
    std::vector<char> staged(request.source == Source::kStaged ? request.length : 0);
    channel_.read(staged.data(), staged.size());
    if (request.length > capacity) throw Error("the message is longer than the buffer");

    CUdeviceptr from = address_of(staged.data());
    if (request.source != Source::kStaged) {
        Mapping& mapping = mappings_[request.id];
        if (request.source != Source::kMapped) map(request, shared, mapping);
        from = mapping.base + request.offset;
    }
    CHECK_CUDA(cuMemcpy, address_of(buffer), from, request.length);
    check(cuCtxSynchronize(), "cuCtxSynchronize");  // a copy to the device returns early
}

void Receiver::map(Request& request, const Descriptor& shared, Mapping& mapping) {
    CUdeviceptr& base = mapping.base;
    if (request.source == Source::kLegacyIpc) {
        CHECK_CUDA(cuIpcOpenMemHandle, &base, request.ipc_handle,
                   CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
        mapping.undo.emplace_back([base] { cuIpcCloseMemHandle(base); });
    } else if (request.source == Source::kPool) {
        const Pool pool = import_pool(request.pool, shared);
        CHECK_CUDA(cuMemPoolImportPointer, &base, pool.get(), &request.pool_pointer);
        mapping.undo.emplace_back([base, pool] { cuMemFree(base); });
    } else {
        const std::size_t length = request.mapping_length;
        const CUmemAccessDesc access = own_access();
        CUmemGenericAllocationHandle chunk = 0;
        CHECK_CUDA(cuMemImportFromShareableHandle, &chunk, as_handle(shared), kHandleType);
        mapping.undo.emplace_back([chunk] { cuMemRelease(chunk); });
        CHECK_CUDA(cuMemAddressReserve, &base, length, 0, 0, 0);
        mapping.undo.emplace_back([base, length] { cuMemAddressFree(base, length); });
        CHECK_CUDA(cuMemMap, base, length, 0, chunk, 0);
        mapping.undo.emplace_back([base, length] { cuMemUnmap(base, length); });
        CHECK_CUDA(cuMemSetAccess, base, length, &access, 1);
    }
}

Receiver::Pool Receiver::import_pool(CUmemoryPool name, const Descriptor& shared) {
    if (Pool known = pools_[name].lock()) return known;
    CUmemoryPool imported = nullptr;
    CHECK_CUDA(cuMemPoolImportFromShareableHandle, &imported, as_handle(shared), kHandleType, 0);
    Pool pool(imported, cuMemPoolDestroy);
    const CUmemAccessDesc access = own_access();
    CHECK_CUDA(cuMemPoolSetAccess, imported, &access, 1);
    pools_[name] = pool;
    return pool;
}

}  // namespace transport
