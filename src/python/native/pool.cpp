// The slab pool under the frameworks' own allocators. They expect cudaMalloc's rules, so a block
// comes back only when its context is idle, and no free block has work left on any stream. That is
// why the pool is not the default one, whose other users free in stream order.
#include "python/native/pool.hpp"

#include <array>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "python/native/exports.hpp"

namespace mlc::python {
namespace {

// Other threads may still be reading one that has been replaced, so it is never freed.
struct DevicePool {
    mlc_pool_t default_pool;  // tells the context apart, even from itself before a reset
    mlc_pool_t pool;
};
constinit std::array<std::atomic<DevicePool*>, 64> pools{};

struct DeferredFree {
    void* block;
    std::size_t spare;
    FreeFunction free_foreign;
    DeferredFree* next;
};
constinit std::atomic<DeferredFree*> deferred{nullptr};

std::atomic<DevicePool*>* entry_of(int device) {
    return device >= 0 && std::cmp_less(device, pools.size()) ? &pools[device] : nullptr;
}

// All zero if the pool has gone.
mlc_pool_info_t describe(mlc_pool_t pool) {
    mlc_pool_info_t info{};
    info.struct_size = sizeof info;
    mlc_pool_get(pool, &info);
    return info;
}

mlc_pool_t pool_of(int device) {
    const std::atomic<DevicePool*>* const entry = entry_of(device);
    const DevicePool* const found = entry != nullptr ? entry->load() : nullptr;
    return found != nullptr ? found->pool : mlc_pool_t{};
}

mlc_status_t current_pool(mlc_pool_t& pool) {
    DevicePool ours{};
    if (const auto status =
            mlc_pool_default(MLC_KIND_DEVICE, MLC_CURRENT_DEVICE, &ours.default_pool))
        return status;
    std::atomic<DevicePool*>* const entry = entry_of(describe(ours.default_pool).device);
    if (entry == nullptr) return MLC_ERR_LIMIT;

    DevicePool* found = entry->load();
    while (found == nullptr || found->default_pool.value != ours.default_pool.value) {
        if (const mlc_status_t status = mlc_pool_create(nullptr, &ours.pool)) return status;
        auto* const created = static_cast<DevicePool*>(std::malloc(sizeof ours));
        if (created != nullptr) *created = ours;
        if (created != nullptr && entry->compare_exchange_strong(found, created)) {
            if (found != nullptr) mlc_pool_destroy(found->pool);  // its blocks stay valid
            found = created;
        } else {
            mlc_pool_destroy(ours.pool);
            if (created == nullptr) return MLC_ERR_NO_MEMORY;
            std::free(created);
        }
    }
    pool = found->pool;
    return MLC_OK;
}

// False if the wait could not be made now. A context that has ended or failed runs nothing more.
bool wait_for(void* context) {
    mlc_marker_t marker{};
    const mlc_status_t status = mlc_marker_record_context(context, &marker);
    if (status != MLC_OK) return status != MLC_ERR_CAPTURING && status != MLC_ERR_NO_MEMORY;
    mlc_marker_wait(marker);
    mlc_marker_destroy(marker);
    return true;
}

// Without memory for the entry the block leaks, which is safe.
void defer(const DeferredFree& request) {
    auto* const entry = static_cast<DeferredFree*>(std::malloc(sizeof request));
    if (entry == nullptr) return;
    *entry = request;
    while (!deferred.compare_exchange_weak(entry->next, entry)) {
    }
}

int free_or_defer(const DeferredFree& request) {
    mlc_info_t memory{};
    memory.struct_size = sizeof memory;
    const bool has_context =
        mlc_query(request.block, 1, &memory) == MLC_OK && memory.context != nullptr;
    if (has_context && !wait_for(memory.context)) {
        defer(request);
        return 0;
    }
    if (mlc_pool_free(request.block, nullptr) != MLC_OK && request.free_foreign != nullptr) {
        return request.free_foreign(request.block);
    }
    if (has_context) {
        const mlc_pool_t pool = pool_of(memory.device);
        mlc_pool_trim(pool, describe(pool).used + request.spare);
    }
    return 0;
}

// False if there was none.
bool retry_deferred_frees() {
    DeferredFree* const first = deferred.exchange(nullptr);
    const bool any = first != nullptr;
    for (DeferredFree* entry = first; entry != nullptr;) {
        free_or_defer(*entry);
        std::free(std::exchange(entry, entry->next));
    }
    return any;
}

}  // namespace

int free_block(void* block, std::size_t spare, FreeFunction free_foreign) {
    retry_deferred_frees();
    return free_or_defer({block, spare, free_foreign, nullptr});
}

}  // namespace mlc::python

using namespace mlc::python;  // NOLINT(google-build-using-namespace)

const char* mlc_python_version() { return PACKAGE_VERSION; }

mlc_status_t mlc_python_allocate(std::size_t size, void** block) {
    mlc_pool_t pool{};
    mlc_status_t status = current_pool(pool);
    if (status == MLC_OK) status = mlc_pool_alloc(pool, size, nullptr, block);
    if (status == MLC_ERR_NO_MEMORY && retry_deferred_frees()) {
        status = mlc_pool_alloc(pool, size, nullptr, block);
    }
    return status;
}

void mlc_python_free(void* block, std::size_t spare) { free_block(block, spare, nullptr); }

void mlc_python_usage(int device, std::size_t* used, std::size_t* reserved) {
    const mlc_pool_info_t info = describe(pool_of(device));
    *used = info.used;
    *reserved = info.reserved;
}
