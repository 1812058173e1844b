// Every driver entry at which an address or a graph capture begins or ends.
#include <array>

#include "cuda/hooks/stream_handlers.hpp"
#include "cuda/hooks/table.hpp"

namespace mlc::cuda {
namespace {

using namespace handler;  // NOLINT(google-build-using-namespace)

constexpr std::array kRows{
    // Plain, managed and pinned memory
    kRow<"cuMemAlloc_v2", allocate>,
    kRow<"cuMemAllocPitch_v2", allocate_pitched_elements>,
    kRow<"cuMemAllocManaged", allocate_with_flags>,
    kRow<"cuMemFree_v2", release>,
    kRow<"cuMemAllocHost_v2", allocate>,
    kRow<"cuMemHostAlloc", allocate_with_flags>,
    kRow<"cuMemFreeHost", release>,
    kRow<"cuMemHostRegister", register_host>,
    kRow<"cuMemHostRegister_v2", register_host>,
    kRow<"cuMemHostUnregister", release>,

    // Pools and graphs
    kRow<"cuMemAllocAsync", allocate_async>,
    kRow<"cuMemAllocAsync_ptsz", allocate_async>,
    kRow<"cuMemAllocFromPoolAsync", allocate_from_pool>,
    kRow<"cuMemAllocFromPoolAsync_ptsz", allocate_from_pool>,
    kRow<"cuMemFreeAsync", release_async>,
    kRow<"cuMemFreeAsync_ptsz", release_async>,
    kRow<"cuMemPoolDestroy", destroy_pool>,
    kRow<"cuGraphAddMemAllocNode", add_allocation_node>,

    // Virtual memory management
    kRow<"cuMemMap", map>,
    kRow<"cuMemUnmap", unmap>,

    // Other processes' and other APIs' memory
    kRow<"cuIpcOpenMemHandle", open_ipc>,
    kRow<"cuIpcOpenMemHandle_v2", open_ipc>,
    kRow<"cuIpcCloseMemHandle", release>,
    kRow<"cuMemPoolImportPointer", import_from_pool>,
    kRow<"cuExternalMemoryGetMappedBuffer", map_external>,
    kRow<"cuDestroyExternalMemory", destroy_owner>,
    kRow<"cuGraphicsResourceGetMappedPointer_v2", get_graphics_pointer>,
    kRow<"cuGraphicsUnmapResources", destroy_owners>,
    kRow<"cuGraphicsUnmapResources_ptsz", destroy_owners>,
    kRow<"cuGraphicsUnregisterResource", destroy_owner>,

    // Variables
    kRow<"cuModuleGetGlobal_v2", get_module_variable>,
    kRow<"cuModuleUnload", destroy_owner>,
    kRow<"cuLibraryGetGlobal", get_library_variable>,
    kRow<"cuLibraryGetManaged", get_library_variable>,
    kRow<"cuLibraryUnload", unload_library>,

    // Contexts
    kRow<"cuCtxDestroy", destroy_context>,
    kRow<"cuCtxDestroy_v2", destroy_context>,
    kRow<"cuCtxDetach", detach_context>,
    kRow<"cuGreenCtxDestroy", detach_context>,
    kRow<"cuDevicePrimaryCtxRelease", release_primary_context>,
    kRow<"cuDevicePrimaryCtxRelease_v2", release_primary_context>,
    kRow<"cuDevicePrimaryCtxReset", reset_primary_context>,
    kRow<"cuDevicePrimaryCtxReset_v2", reset_primary_context>,

    // Captures and streams
    kRow<"cuStreamBeginCapture", begin_capture<kLegacyStream>>,
    kRow<"cuStreamBeginCapture_ptsz", begin_capture<kPerThreadStream>>,
    kRow<"cuStreamBeginCapture_v2", begin_capture<kLegacyStream, int>>,
    kRow<"cuStreamBeginCapture_v2_ptsz", begin_capture<kPerThreadStream, int>>,
    kRow<"cuStreamBeginCaptureToGraph", kBeginCaptureToGraph<kLegacyStream>>,
    kRow<"cuStreamBeginCaptureToGraph_ptsz", kBeginCaptureToGraph<kPerThreadStream>>,
    kRow<"cuStreamEndCapture", end_capture<kLegacyStream>>,
    kRow<"cuStreamEndCapture_ptsz", end_capture<kPerThreadStream>>,
    kRow<"cuStreamDestroy", destroy_stream>,
    kRow<"cuStreamDestroy_v2", destroy_stream>,

    // Long superseded, but still exported
    kRow<"cuMemAlloc", legacy::allocate>,
    kRow<"cuMemAllocPitch", legacy::allocate_pitched>,
    kRow<"cuMemAllocHost", legacy::allocate_host>,
    kRow<"cuMemFree", legacy::release>,
    kRow<"cuModuleGetGlobal", legacy::get_module_variable>,
    kRow<"cuGraphicsResourceGetMappedPointer", legacy::get_graphics_pointer>,
    kRow<"cuGLUnmapBufferObject", legacy::unmap_gl_buffer>,
    kRow<"cuGLUnmapBufferObjectAsync", legacy::unmap_gl_buffer_async>,
    kRow<"cuGLUnregisterBufferObject", legacy::unmap_gl_buffer>,
};
static_assert(kRows.size() <= kMostRows);

}  // namespace

std::span<const Row> driver_table() { return kRows; }

}  // namespace mlc::cuda
