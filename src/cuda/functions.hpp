// Every driver function that memlocus calls. The library binds this list in cuda/driver.hpp, and
// the command in tools/check/driver.hpp. test/abi holds each row to the toolkit's headers.
#pragma once

#include "cuda/abi.hpp"

// X(exported name, member of cuda::Driver, parameter types...). All return a Result.
// clang-format off
#define MLC_DRIVER_FUNCTIONS(X) \
    /* The driver and its devices */ \
    X(cuInit, init, unsigned) \
    X(cuDriverGetVersion, get_version, int*) \
    X(cuGetProcAddress, get_entry, const char*, void**, int, std::uint64_t) \
    X(cuDeviceGetCount, device_count, int*) \
    X(cuDeviceGetName, device_name, char*, int, Device) \
    X(cuDeviceGetUuid, device_uuid, Uuid*, Device) \
    X(cuDeviceGetUuid_v2, instance_uuid, Uuid*, Device) \
    X(cuDeviceTotalMem_v2, device_memory, std::size_t*, Device) \
    X(cuDeviceGetAttribute, device_attribute, int*, DeviceAttribute, Device) \
    X(cuDeviceCanAccessPeer, can_access_peer, int*, Device, Device) \
    X(cuPointerGetAttributes, pointer_attributes, unsigned, PointerAttribute*, void**, \
      DevicePointer) \
    X(cuPointerSetAttribute, set_pointer_attribute, const void*, PointerAttribute, DevicePointer) \
    /* Contexts */ \
    X(cuDevicePrimaryCtxGetState, primary_state, Device, unsigned*, int*) \
    X(cuDevicePrimaryCtxRetain, retain_primary, Context*, Device) \
    X(cuDevicePrimaryCtxRelease, release_primary, Device) \
    X(cuDevicePrimaryCtxRelease_v2, release_primary_v2, Device) \
    X(cuDevicePrimaryCtxReset_v2, reset_primary, Device) \
    X(cuCtxCreate_v2, create_context, Context*, unsigned, Device) \
    X(cuCtxDestroy_v2, destroy_context, Context) \
    X(cuCtxDetach, detach_context, Context) \
    X(cuCtxGetCurrent, current_context, Context*) \
    X(cuCtxSetCurrent, set_current_context, Context) \
    X(cuCtxGetDevice, current_device, Device*) \
    X(cuCtxGetFlags, context_flags, unsigned*) \
    X(cuCtxSetFlags, set_context_flags, unsigned) \
    X(cuCtxGetId, context_id, Context, UniqueId*) \
    X(cuCtxPushCurrent_v2, push_context, Context) \
    X(cuCtxPopCurrent_v2, pop_context, Context*) \
    X(cuCtxEnablePeerAccess, enable_peer_access, Context, unsigned) \
    X(cuCtxSynchronize, synchronize_context) \
    X(cuCtxRecordEvent, record_context_event, Context, Handle) \
    /* Streams and events */ \
    X(cuStreamCreate, create_stream, Stream*, unsigned) \
    X(cuStreamCreateWithPriority, create_priority_stream, Stream*, unsigned, int) \
    X(cuStreamDestroy_v2, destroy_stream, Stream) \
    X(cuStreamGetId, stream_id, Stream, UniqueId*) \
    X(cuStreamGetFlags, stream_flags, Stream, unsigned*) \
    X(cuStreamGetCtx, stream_context, Stream, Context*) \
    X(cuStreamQuery, query_stream, Stream) \
    X(cuStreamSynchronize, synchronize_stream, Stream) \
    X(cuStreamWaitEvent, wait_event, Stream, Handle, unsigned) \
    X(cuStreamWaitEvent_ptsz, wait_event_ptsz, Stream, Handle, unsigned) \
    X(cuEventCreate, create_event, Handle*, unsigned) \
    X(cuEventDestroy_v2, destroy_event, Handle) \
    X(cuEventRecord, record_event, Handle, Stream) \
    X(cuEventRecord_ptsz, record_event_ptsz, Handle, Stream) \
    X(cuEventRecordWithFlags, record_event_with_flags, Handle, Stream, unsigned) \
    X(cuEventRecordWithFlags_ptsz, record_event_with_flags_ptsz, Handle, Stream, unsigned) \
    X(cuEventQuery, query_event, Handle) \
    X(cuEventSynchronize, synchronize_event, Handle) \
    /* Capture and graphs */ \
    X(cuStreamBeginCapture_v2, begin_capture, Stream, int) \
    X(cuStreamEndCapture, end_capture, Stream, Handle*) \
    X(cuStreamIsCapturing, is_capturing, Stream, int*) \
    X(cuStreamIsCapturing_ptsz, is_capturing_ptsz, Stream, int*) \
    X(cuStreamGetCaptureInfo_v2, capture_info, Stream, int*, UniqueId*, Handle*, \
      const Handle**, std::size_t*) \
    X(cuThreadExchangeStreamCaptureMode, exchange_capture_mode, int*) \
    X(cuGraphCreate, create_graph, Handle*, unsigned) \
    X(cuGraphDestroy, destroy_graph, Handle) \
    X(cuGraphAddMemAllocNode, add_allocation_node, Handle*, Handle, const Handle*, std::size_t, \
      AllocationNode*) \
    X(cuGraphAddMemFreeNode, add_free_node, Handle*, Handle, const Handle*, std::size_t, \
      DevicePointer) \
    X(cuGraphInstantiateWithFlags, instantiate_graph, Handle*, Handle, WideFlags) \
    X(cuGraphLaunch, launch_graph, Handle, Stream) \
    X(cuGraphExecDestroy, destroy_executable_graph, Handle) \
    X(cuUserObjectCreate, create_user_object, Handle*, void*, HostFunction, unsigned, unsigned) \
    X(cuGraphRetainUserObject, retain_user_object, Handle, Handle, unsigned, unsigned) \
    /* Plain memory */ \
    X(cuMemAlloc_v2, allocate_device, DevicePointer*, std::size_t) \
    X(cuMemAllocPitch_v2, allocate_pitched, DevicePointer*, std::size_t*, std::size_t, \
      std::size_t, unsigned) \
    X(cuMemAllocManaged, allocate_managed, DevicePointer*, std::size_t, unsigned) \
    X(cuMemGetInfo_v2, memory_info, std::size_t*, std::size_t*) \
    X(cuMemFree_v2, free_device, DevicePointer) \
    X(cuMemAllocHost_v2, allocate_host, void**, std::size_t) \
    X(cuMemHostAlloc, allocate_pinned, void**, std::size_t, unsigned) \
    X(cuMemFreeHost, free_pinned, void*) \
    X(cuMemHostRegister_v2, pin_host, void*, std::size_t, unsigned) \
    X(cuMemHostUnregister, unpin_host, void*) \
    X(cuMemcpyHtoD_v2, copy_to_device, DevicePointer, const void*, std::size_t) \
    X(cuMemcpyDtoD_v2, copy_on_device, DevicePointer, DevicePointer, std::size_t) \
    X(cuMemcpyDtoH_v2, copy_to_host, void*, DevicePointer, std::size_t) \
    X(cuMemcpy, copy, DevicePointer, DevicePointer, std::size_t) \
    X(cuMemcpyAsync, copy_async, DevicePointer, DevicePointer, std::size_t, Stream) \
    X(cuMemcpyHtoDAsync_v2, copy_to_device_async, DevicePointer, const void*, std::size_t, Stream) \
    X(cuMemcpyDtoDAsync_v2, copy_on_device_async, DevicePointer, DevicePointer, std::size_t, \
      Stream) \
    X(cuMemcpyDtoHAsync_v2, copy_to_host_async, void*, DevicePointer, std::size_t, Stream) \
    X(cuMemcpy2DAsync_v2, copy_2d_async, const Copy2D*, Stream) \
    /* Other takers of device memory */ \
    X(cuArrayCreate_v2, create_array, Handle*, const ArrayShape*) \
    X(cuArray3DCreate_v2, create_3d_array, Handle*, const Array3dShape*) \
    X(cuMipmappedArrayCreate, create_mipmapped_array, Handle*, const Array3dShape*, unsigned) \
    X(cuCtxSetLimit, set_context_limit, int, std::size_t) \
    /* Stream-ordered memory */ \
    X(cuMemAllocAsync, allocate_async, DevicePointer*, std::size_t, Stream) \
    X(cuMemAllocAsync_ptsz, allocate_async_ptsz, DevicePointer*, std::size_t, Stream) \
    X(cuMemAllocFromPoolAsync, allocate_from_pool, DevicePointer*, std::size_t, Handle, Stream) \
    X(cuMemAllocFromPoolAsync_ptsz, allocate_from_pool_ptsz, DevicePointer*, std::size_t, \
      Handle, Stream) \
    X(cuMemFreeAsync, free_async, DevicePointer, Stream) \
    X(cuMemFreeAsync_ptsz, free_async_ptsz, DevicePointer, Stream) \
    X(cuDeviceGetDefaultMemPool, default_pool, Handle*, Device) \
    X(cuDeviceGetMemPool, current_pool, Handle*, Device) \
    X(cuMemPoolGetAccess, pool_access, int*, Handle, Location*) \
    X(cuMemPoolCreate, create_pool, Handle*, const PoolProperties*) \
    X(cuMemPoolDestroy, destroy_pool, Handle) \
    X(cuMemPoolTrimTo, trim_pool, Handle, std::size_t) \
    X(cuMemPoolGetAttribute, pool_attribute, Handle, PoolAttribute, void*) \
    X(cuMemPoolSetAttribute, set_pool_attribute, Handle, PoolAttribute, void*) \
    /* Virtual memory management */ \
    X(cuMemGetAllocationGranularity, chunk_granularity, std::size_t*, const ChunkProperties*, int) \
    X(cuMemAddressReserve, reserve_addresses, DevicePointer*, std::size_t, std::size_t, \
      DevicePointer, WideFlags) \
    X(cuMemAddressFree, free_addresses, DevicePointer, std::size_t) \
    X(cuMemCreate, create_chunk, AllocationHandle*, std::size_t, const ChunkProperties*, \
      WideFlags) \
    X(cuMemRetainAllocationHandle, retain_handle, AllocationHandle*, void*) \
    X(cuMemGetAllocationPropertiesFromHandle, chunk_properties, ChunkProperties*, \
      AllocationHandle) \
    X(cuMemRelease, release_handle, AllocationHandle) \
    X(cuMemMap, map_chunk, DevicePointer, std::size_t, std::size_t, AllocationHandle, WideFlags) \
    X(cuMemUnmap, unmap_chunks, DevicePointer, std::size_t) \
    X(cuMemSetAccess, set_access, DevicePointer, std::size_t, const Access*, std::size_t) \
    /* Modules and libraries */ \
    X(cuModuleLoadData, load_module, Handle*, const void*) \
    X(cuModuleGetGlobal_v2, module_variable, DevicePointer*, std::size_t*, Handle, const char*) \
    X(cuModuleGetFunction, module_function, Handle*, Handle, const char*) \
    X(cuLaunchKernel, launch_kernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, unsigned, Stream, void**, void**) \
    X(cuModuleUnload, unload_module, Handle) \
    X(cuLibraryLoadData, load_library, Handle*, const void*, int*, void**, unsigned, int*, \
      void**, unsigned) \
    X(cuLibraryGetGlobal, library_variable, DevicePointer*, std::size_t*, Handle, const char*) \
    X(cuLibraryGetManaged, library_managed_variable, DevicePointer*, std::size_t*, Handle, \
      const char*) \
    X(cuLibraryUnload, unload_library, Handle) \
    /* Export and import */ \
    X(cuIpcGetMemHandle, get_ipc_handle, IpcHandle*, DevicePointer) \
    X(cuIpcOpenMemHandle_v2, open_ipc_handle, DevicePointer*, IpcHandle, unsigned) \
    X(cuIpcCloseMemHandle, close_ipc_handle, DevicePointer) \
    X(cuMemPoolExportToShareableHandle, export_pool, void*, Handle, unsigned, WideFlags) \
    X(cuMemPoolImportFromShareableHandle, import_pool, Handle*, void*, unsigned, WideFlags) \
    X(cuMemPoolExportPointer, export_pool_pointer, PoolPointerToken*, DevicePointer) \
    X(cuMemPoolImportPointer, import_pool_pointer, DevicePointer*, Handle, PoolPointerToken*) \
    X(cuMemExportToShareableHandle, export_chunk, void*, AllocationHandle, unsigned, WideFlags) \
    X(cuMemImportFromShareableHandle, import_chunk, AllocationHandle*, void*, unsigned) \
    X(cuMemGetHandleForAddressRange, export_range, void*, DevicePointer, std::size_t, int, \
      WideFlags) \
    X(cuImportExternalMemory, import_external, Handle*, const ExternalMemory*) \
    X(cuExternalMemoryGetMappedBuffer, map_external, DevicePointer*, Handle, \
      const ExternalBuffer*) \
    X(cuDestroyExternalMemory, destroy_external, Handle)
// clang-format on
