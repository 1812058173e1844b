// MPICH's sender ignores a failed export, and its receiver crashes on what it then gets. So memory
// that IPC refuses must never get that far. From 4.2, MPICH sends a buffer through the host if its
// allocation is short and has not been among the last ten. Such memory is therefore described as an
// empty allocation, at a new address each time.
#include "adapter/mpich/pointers.hpp"

#include <atomic>
#include <cstdint>
#include <cstdlib>

#include "adapter/buffer.hpp"
#include "adapter/mpich/handles.hpp"
#include "adapter/mpich/reset.hpp"
#include "base/log.hpp"
#include "report/collector.hpp"

namespace mlc::adapter::mpich {
namespace {

constexpr int kNoDevice = -2;
constexpr Address kInPlace = UINTPTR_MAX;  // MPICH asks about MPI_IN_PLACE too

// Those addresses are in the first page, where nothing is ever mapped.
constexpr std::uintptr_t kDecoys = 4095;

bool is_decoy(const void* address) { return reinterpret_cast<std::uintptr_t>(address) <= kDecoys; }

Result keep_off_ipc(const void** base, std::size_t* length) {
    static constinit std::atomic<std::uintptr_t> count{0};
    const std::uintptr_t decoy = 1 + count.fetch_add(1, std::memory_order_relaxed) % kDecoys;
    *base = reinterpret_cast<const void*>(decoy);  // NOLINT(performance-no-int-to-ptr)
    *length = 0;
    return kSuccess;
}

Result host(PointerAttributes* attributes, const void* address) {
    *attributes = {PointerAttributes::kUnregistered, kNoDevice, nullptr, address};
    return kSuccess;
}

[[gnu::noinline]] Result other_attributes(PointerAttributes* attributes, const void* address) {
    if (const Export* ended = being_forgotten) {
        *attributes = {PointerAttributes::kDevice, ended->device, address, nullptr};
        return kSuccess;
    }
    if (address_of(address) == kInPlace) return host(attributes, address);
    const Buffer buffer(address, 1);
    if (buffer.status == MLC_OK && buffer.kind == MLC_KIND_HOST) return host(attributes, address);
    // MPICH pins its own shared memory. It reads only the type and the device.
    if (buffer.is_plain_host()) {
        *attributes = {PointerAttributes::kHost, buffer.device, address, address};
        return kSuccess;
    }
    warn_if_reset();
    if (buffer.status == MLC_OK && buffer.kind == MLC_KIND_DEVICE && buffer.device >= 0) {
        *attributes = {PointerAttributes::kDevice, buffer.device, address, nullptr};
        return kSuccess;
    }
    const Result result = call.pointer_attributes(attributes, address);
    // VMM and pool memory on the host may be open to the GPU alone.
    if (result == kSuccess && attributes->type == PointerAttributes::kHost &&
        attributes->host_pointer == nullptr && attributes->device >= 0) {
        attributes->type = PointerAttributes::kDevice;
    }
    return result;
}

}  // namespace

Result pointer_attributes(PointerAttributes* attributes, const void* address) {
    return being_forgotten == nullptr && mlc_is_host(address, 1) != 0
               ? host(attributes, address)
               : other_attributes(attributes, address);
}

Result address_range(const void** base, std::size_t* length, const void* address) {
    if (const Export* ended = being_forgotten) {
        *base = ended->base;
        *length = ended->length;
        return kSuccess;
    }
    const Buffer buffer(address, 1);
    if (buffer.status != MLC_OK || buffer.kind == MLC_KIND_HOST) {
        return call.address_range(base, length, address);
    }
    if (report::is_collecting() && !may_be_inside_free()) buffer.report_transfer(address, 1);
    if ((buffer.capabilities & MLC_CAP_LEGACY_IPC) == 0 || buffer.kind != MLC_KIND_DEVICE) {
        MLC_TRACE_LOG("mpich: IPC refuses %p (%s memory)", address,
                      mlc_origin_string(buffer.origin));
        return keep_off_ipc(base, length);
    }
    if (!forget_predecessors(buffer)) return keep_off_ipc(base, length);
    return call.address_range(base, length, address);
}

// MPICH would send whatever bytes the handle held before, and the receiver would crash on them or
// read another buffer. It heeds no error here, so the rank stops.
Result get_handle(cuda::IpcHandle* handle, void* base) {
    if (is_decoy(base)) {
        log(MLC_LOG_FATAL,
            "MPICH insists on IPC for memory that IPC refuses (pool, VMM or graph memory, or a "
            "variable). It needs MPICH 4.2 or later, with MPIR_CVAR_CH4_IPC_GPU_P2P_THRESHOLD "
            "above 0; or else MPIR_CVAR_NOLOCAL=1");
        std::abort();
    }
    const Result result = call.get_handle(handle, base);
    if (result == kSuccess) {
        note_export(Buffer(base, 1));
    } else {
        log(MLC_LOG_ERROR,
            "cudaIpcGetMemHandle(%p) failed with error %d. MPICH ignores that, and the receiver "
            "will fail. MPIR_CVAR_NOLOCAL=1 avoids its IPC",
            base, result);
    }
    return result;
}

}  // namespace mlc::adapter::mpich
