// Every runtime function at which an address begins or ends. The runtime finds the driver's entries
// without import slots, so these rows are all that sees its calls when the entries are not patched.
#include <array>

#include "cuda/hooks/stream_handlers.hpp"
#include "cuda/hooks/table.hpp"

namespace mlc::cuda {
namespace {

using namespace handler;  // NOLINT(google-build-using-namespace)

constexpr std::array kRows{
    // Plain, managed and pinned memory
    kRow<"cudaMalloc", allocate>,
    kRow<"cudaMallocPitch", allocate_pitched>,
    kRow<"cudaMalloc3D", allocate_3d>,
    kRow<"cudaMallocManaged", allocate_with_flags>,
    kRow<"cudaFree", release>,
    kRow<"cudaMallocHost", allocate>,
    kRow<"cudaHostAlloc", allocate_with_flags>,
    kRow<"cudaFreeHost", release>,
    kRow<"cudaHostRegister", register_host>,
    kRow<"cudaHostUnregister", release>,

    // Pools and graphs
    kRow<"cudaMallocAsync", allocate_async>,
    kRow<"cudaMallocAsync_ptsz", allocate_async>,
    kRow<"cudaMallocFromPoolAsync", allocate_from_pool>,
    kRow<"cudaMallocFromPoolAsync_ptsz", allocate_from_pool>,
    kRow<"cudaFreeAsync", release_async>,
    kRow<"cudaFreeAsync_ptsz", release_async>,
    kRow<"cudaMemPoolDestroy", destroy_pool>,
    kRow<"cudaGraphAddMemAllocNode", add_allocation_node>,

    // Other processes' and other APIs' memory
    kRow<"cudaIpcOpenMemHandle", open_ipc>,
    kRow<"cudaIpcCloseMemHandle", release>,
    kRow<"cudaMemPoolImportPointer", import_from_pool>,
    kRow<"cudaExternalMemoryGetMappedBuffer", map_external>,
    kRow<"cudaDestroyExternalMemory", destroy_owner>,
    kRow<"cudaGraphicsResourceGetMappedPointer", get_graphics_pointer>,
    kRow<"cudaGraphicsUnmapResources", destroy_owners>,
    kRow<"cudaGraphicsUnregisterResource", destroy_owner>,

    // Variables
    kRow<"cudaGetSymbolAddress", get_symbol>,
    kRow<"cudaLibraryGetGlobal", get_library_variable>,
    kRow<"cudaLibraryGetManaged", get_library_variable>,
    kRow<"cudaLibraryUnload", unload_library>,

    // Contexts
    kRow<"cudaDeviceReset", reset_current_device>,
    kRow<"cudaThreadExit", reset_current_device>,

    // Captures and streams
    kRow<"cudaStreamBeginCapture", begin_capture<kLegacyStream, int>>,
    kRow<"cudaStreamBeginCapture_ptsz", begin_capture<kPerThreadStream, int>>,
    kRow<"cudaStreamBeginCaptureToGraph", kBeginCaptureToGraph<kLegacyStream>>,
    kRow<"cudaStreamBeginCaptureToGraph_ptsz", kBeginCaptureToGraph<kPerThreadStream>>,
    kRow<"cudaStreamEndCapture", end_capture<kLegacyStream>>,
    kRow<"cudaStreamEndCapture_ptsz", end_capture<kPerThreadStream>>,
    kRow<"cudaStreamDestroy", destroy_stream>,
};
static_assert(kRows.size() <= kMostRows);

}  // namespace

std::span<const Row> runtime_table() { return kRows; }

}  // namespace mlc::cuda
