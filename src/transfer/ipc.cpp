#include "transfer/ipc.hpp"

#include "report/collector.hpp"
#include "transfer/gpu_state.hpp"

namespace mlc::transfer {

using cuda::kSuccess, stream::calls;

bool get_ipc_handle(Gpu& gpu, Address base, cuda::IpcHandle& handle) {
    const InContext scope(gpu);
    return scope && calls().get_ipc_handle(&handle, base) == kSuccess;
}

Address open_ipc_handle(Gpu& gpu, const cuda::IpcHandle& handle) {
    const InContext scope(gpu);
    cuda::DevicePointer base = 0;
    if (!scope || calls().open_ipc_handle(&base, handle, cuda::kIpcLazyPeerAccess) != kSuccess)
        return 0;
    report::note_own_memory(base);
    return base;
}

void close_ipc_mapping(Gpu& gpu, Address base) {
    if (const InContext scope(gpu); scope) calls().close_ipc_handle(base);
}

}  // namespace mlc::transfer
