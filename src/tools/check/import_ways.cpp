// Memory that another process allocated.
#include <unistd.h>

#include "tools/check/way_families.hpp"

namespace mlc::tools {
namespace {

// Opening a handle again gives the same address, and only the last close ends it.
template <int kOpenings>
void ipc_import(Lease& lease) {
    const Export shared = lease.gpu.exporter.request(Sharing::kLegacyIpc);
    DevicePointer base = 0;
    for (int opened = 0; opened < kOpenings; ++opened) {
        lease.cuda.cuIpcOpenMemHandle_v2.if_supported(&base, shared.handle, kIpcLazyPeerAccess);
    }
    for (int open = kOpenings; open > 1; --open) lease.cuda.cuIpcCloseMemHandle(base);
    lease.hold({base, shared.length, MLC_KIND_DEVICE, MLC_ORIGIN_IPC_IMPORT});
    lease.on_release([&lease, base] { lease.cuda.cuIpcCloseMemHandle(base); });
}

// Importing a pointer again gives the same address too, but here the first free ends it.
template <int kImports>
void pool_import(Lease& lease) {
    Export shared = lease.gpu.exporter.request(Sharing::kPool);
    lease.finally([shared] { close(shared.fd); });
    Handle pool = nullptr;
    lease.cuda.cuMemPoolImportFromShareableHandle.if_supported(
        &pool, as_shareable_handle(shared.fd), cuda::kHandleTypeFd, 0);
    lease.finally([&lease, pool] { lease.cuda.cuMemPoolDestroy(pool); });

    DevicePointer base = 0;
    for (int imported = 0; imported < kImports; ++imported) {
        lease.cuda.cuMemPoolImportPointer(&base, pool, &shared.token);
    }
    hold_until_free(lease, {base, shared.length, MLC_KIND_DEVICE, MLC_ORIGIN_POOL_IMPORT});
}

// An exported chunk is used in place of the memory of a graphics API.
void external(Lease& lease) {
    const Export shared = lease.gpu.exporter.request(Sharing::kChunk);
    const ExternalMemory description{.fd = shared.fd, .size = shared.length};
    Handle memory = nullptr;
    try {
        lease.cuda.cuImportExternalMemory.if_supported(&memory, &description);
    } catch (const Unsupported&) {
        close(shared.fd);  // the driver takes it over only on success
        throw;
    }
    lease.finally([&lease, memory] { lease.cuda.cuDestroyExternalMemory(memory); });

    const ExternalBuffer whole{.size = shared.length};
    DevicePointer base = 0;
    lease.cuda.cuExternalMemoryGetMappedBuffer(&base, memory, &whole);
    hold_until_free(lease, {base, shared.length, MLC_KIND_DEVICE, MLC_ORIGIN_EXTERNAL});
}

constexpr Way kWays[] = {
    {"ipc-import", ipc_import<1>},   {"ipc-import-twice", ipc_import<2>},
    {"pool-import", pool_import<1>}, {"pool-import-twice", pool_import<2>},
    {"external", external},
};

}  // namespace

std::span<const Way> import_ways() { return kWays; }

}  // namespace mlc::tools
