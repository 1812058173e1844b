#include "pool/operations.hpp"

#include <cinttypes>

#include "api/sized.hpp"
#include "base/log.hpp"
#include "memlocus.h"

namespace {

constexpr uint32_t kFlags =
    MLC_POOL_HAS_DEVICE | MLC_POOL_NO_CONTEXT_WAIT | MLC_POOL_ONE_BLOCK_PER_SLAB;
constexpr uint64_t kHandleTypes = MLC_CAP_HANDLE_FD | MLC_CAP_HANDLE_FABRIC;

// Replaces MLC_KIND_UNKNOWN with the default. False for a kind that no pool can have.
bool resolve_kind(mlc_kind_t& kind) {
    if (kind == MLC_KIND_UNKNOWN) kind = MLC_KIND_DEVICE;
    return kind == MLC_KIND_DEVICE || kind == MLC_KIND_MANAGED || kind == MLC_KIND_PINNED;
}

mlc_status_t validate(mlc_pool_attr_t& attr) {
    if (!resolve_kind(attr.kind) || (attr.flags & ~kFlags) != 0 ||
        (attr.handle_types & ~kHandleTypes) != 0) {
        return MLC_ERR_INVALID_ARGUMENT;
    }
    // Ignoring a device that lacks its flag would silently give memory of another device.
    if ((attr.flags & MLC_POOL_HAS_DEVICE) != 0 ? attr.device < 0 : attr.device != 0) {
        return MLC_ERR_INVALID_ARGUMENT;
    }
    if (attr.backing == MLC_BACKING_DRIVER) {
        if ((attr.flags & MLC_POOL_ONE_BLOCK_PER_SLAB) != 0) return MLC_ERR_INVALID_ARGUMENT;
        return attr.kind == MLC_KIND_DEVICE ? MLC_OK : MLC_ERR_UNSUPPORTED;
    }
    return attr.backing == MLC_BACKING_SLAB && attr.release_threshold == 0 && attr.handle_types == 0
               ? MLC_OK
               : MLC_ERR_INVALID_ARGUMENT;
}

}  // namespace

mlc_status_t mlc_pool_create(const mlc_pool_attr_t* attr, mlc_pool_t* pool) {
    if (pool == nullptr) return MLC_ERR_INVALID_ARGUMENT;
    mlc_pool_attr_t request{};
    mlc_status_t status = attr != nullptr ? mlc::api::copy_in(attr, request) : MLC_OK;
    if (status == MLC_OK) status = validate(request);
    mlc_pool_t created{};
    if (status == MLC_OK) status = mlc::pool::create(request, created.value);
    MLC_DEBUG_LOG("mlc_pool_create: pool %#" PRIx64 ": %s", created.value,
                  mlc_status_string(status));
    if (status == MLC_OK) *pool = created;
    return status;
}

mlc_status_t mlc_pool_default(mlc_kind_t kind, int device, mlc_pool_t* pool) {
    if (pool == nullptr || !resolve_kind(kind) || device < MLC_CURRENT_DEVICE) {
        return MLC_ERR_INVALID_ARGUMENT;
    }
    mlc_pool_t found{};
    const mlc_status_t status = mlc::pool::default_pool(kind, device, found.value);
    if (status == MLC_OK) *pool = found;
    return status;
}

mlc_status_t mlc_pool_destroy(mlc_pool_t pool) {
    MLC_DEBUG_LOG("mlc_pool_destroy(%#" PRIx64 ")", pool.value);
    return mlc::pool::destroy(pool.value);
}

mlc_status_t mlc_pool_alloc(mlc_pool_t pool, size_t size, void* stream, void** ptr) {
    if (ptr == nullptr) return MLC_ERR_INVALID_ARGUMENT;
    mlc::Address base = 0;
    const mlc_status_t status =
        mlc::pool::allocate(pool.value, size, /*alone=*/false, stream, base);
    MLC_DEBUG_LOG("mlc_pool_alloc(%#" PRIx64 ", %zu bytes, stream %p): %p: %s", pool.value, size,
                  stream, mlc::pointer_to(base), mlc_status_string(status));
    if (status == MLC_OK) *ptr = mlc::pointer_to(base);
    return status;
}

mlc_status_t mlc_pool_free(void* ptr, void* stream) {
    MLC_DEBUG_LOG("mlc_pool_free(%p, stream %p)", ptr, stream);
    return ptr != nullptr ? mlc::pool::free(mlc::address_of(ptr), stream) : MLC_OK;
}

mlc_status_t mlc_pool_trim(mlc_pool_t pool, size_t keep) {
    return mlc::pool::trim(pool.value, keep);
}

mlc_status_t mlc_pool_get(mlc_pool_t pool, mlc_pool_info_t* info) {
    if (!mlc::api::is_sized(info)) return MLC_ERR_INVALID_ARGUMENT;
    mlc_pool_info_t ours{};
    const mlc_status_t status = mlc::pool::describe(pool.value, ours);
    if (status == MLC_OK) mlc::api::copy_out(ours, info);
    return status;
}

// torch.multiprocessing sends a segment's IPC handle with no offset, so each has a slab to itself.
void* mlc_torch_alloc(size_t size, int device, void* stream) {
    mlc_pool_t pool{};
    mlc::Address base = 0;
    mlc_status_t status = mlc_pool_default(MLC_KIND_DEVICE, device, &pool);
    if (status == MLC_OK)
        status = mlc::pool::allocate(pool.value, size, /*alone=*/true, stream, base);
    if (status != MLC_OK) {
        mlc::log(MLC_LOG_ERROR, "cannot allocate %zu bytes on device %d: %s", size, device,
                 mlc_status_string(status));
    }
    return mlc::pointer_to(base);
}

// PyTorch frees a segment to give memory back, so little is kept.
void mlc_torch_free(void* ptr, size_t /*size*/, int device, void* stream) {
    constexpr size_t kSpare = size_t{256} << 20;
    if (const mlc_status_t status = mlc_pool_free(ptr, stream)) {
        mlc::log(MLC_LOG_ERROR, "cannot free %p: %s", ptr, mlc_status_string(status));
    } else if (mlc_pool_t pool{};
               ptr != nullptr && mlc_pool_default(MLC_KIND_DEVICE, device, &pool) == MLC_OK) {
        mlc::pool::shed(pool.value, kSpare);
    }
}
