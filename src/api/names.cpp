#include "base/names.hpp"
#include "memlocus.h"

const char* mlc_version() { return PACKAGE_VERSION; }

const char* mlc_status_string(mlc_status_t status) {
    switch (status) {
        case MLC_OK: return "success";
        case MLC_ERR_INVALID_ARGUMENT: return "an argument is null, unsized or out of range";
        case MLC_ERR_NOT_INITIALIZED: return "mlc_init has not been called";
        case MLC_ERR_NO_MEMORY: return "out of memory";
        case MLC_ERR_UNSUPPORTED: return "switched off, or beyond this library or driver";
        case MLC_ERR_STALE_HANDLE: return "the handle has been released, or was never issued";
        case MLC_ERR_LIMIT: return "a stated limit has been reached";
        case MLC_ERR_DRIVER: return "the CUDA driver failed, or cannot answer any more";
        case MLC_ERR_NO_MORE: return "there are no more items";
        case MLC_ERR_RANGE_WRAPS: return "the range runs past the end of the address space";
        case MLC_ERR_RANGE_SPANS: return "the range leaves its allocation";
        case MLC_ERR_RANGE_MIXED: return "the range holds memory of more than one kind";
        case MLC_ERR_RANGE_NULL: return "the range starts at null";
        case MLC_ERR_RANGE_EMPTY: return "the range is empty";
        case MLC_ERR_RANGE_OVERLAPS: return "the range partly overlaps a region";
        case MLC_ERR_WRONG_KIND: return "the driver says that the memory is of another kind";
        case MLC_ERR_NO_CONTEXT: return "no CUDA context is current";
        case MLC_ERR_CONTEXT_GONE: return "the CUDA context has been destroyed or reset";
        case MLC_ERR_DOUBLE_FREE: return "the block has been freed already";
        case MLC_ERR_FOREIGN_POINTER: return "the pointer is not the start of a pool's block";
        case MLC_ERR_CAPTURING: return "not possible while a graph is being captured";
        case MLC_ERR_IO: return "the output could not be written";
    }
    return "unknown status";
}

const char* mlc_kind_string(mlc_kind_t kind) { return mlc::name_of(kind); }

const char* mlc_origin_string(mlc_origin_t origin) { return mlc::name_of(origin); }

const char* mlc_path_string(mlc_path_t path) {
    switch (path) {
        case MLC_PATH_DIRECT: return "direct";
        case MLC_PATH_LEGACY_IPC: return "legacy-ipc";
        case MLC_PATH_HANDLE: return "handle";
        case MLC_PATH_RDMA: return "rdma";
        case MLC_PATH_DMABUF: return "dma-buf";
        case MLC_PATH_STAGED: return "staged";
    }
    return "unknown";
}
