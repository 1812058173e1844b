// The slab pools under the frameworks' own allocators. They expect cudaMalloc's rules, so a block
// comes back only when its context is idle, and no free block has work left on any stream. That is
// why they are not the default pool, whose other users free in stream order. They also
// expect a block's IPC handle to open at its first byte, so blocks share no slabs.
#include "python/native/pool.hpp"

#include <array>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "base/function_ref.hpp"
#include "base/malloc_ptr.hpp"
#include "python/native/exports.hpp"

namespace mlc::python {
namespace {

// Other threads may still be reading one that has been replaced, so it is never freed.
struct DevicePool {
    mlc_pool_t default_pool;  // tells the context apart, even from itself before a reset
    mlc_pool_t pool;
};
constinit std::array<std::atomic<DevicePool*>, 64> devices{};

struct DeferredFree {
    void* block;
    std::size_t spare;
    FreeFunction free_foreign;
    DeferredFree* next;
};
constinit std::atomic<DeferredFree*> deferred{nullptr};

// Null if there are too many devices.
std::atomic<DevicePool*>* entry_of(int device) {
    return device >= 0 && std::cmp_less(device, devices.size()) ? &devices[device] : nullptr;
}

// All zero if the pool has gone.
mlc_pool_info_t describe(mlc_pool_t pool) {
    mlc_pool_info_t info{};
    info.struct_size = sizeof info;
    mlc_pool_get(pool, &info);
    return info;
}

// For one device, or for all if that is negative.
void for_each_device(int device, FunctionRef<void(mlc_pool_t)> visit) {
    for (const std::atomic<DevicePool*>& entry : devices) {
        const DevicePool* const known = entry.load();
        if (known != nullptr && (device < 0 || &entry == entry_of(device))) visit(known->pool);
    }
}

// When memory runs out, the framework empties its cache and so the pool. No allocation need wait.
mlc_status_t create(mlc_pool_t& pool) {
    mlc_pool_attr_t attr{};
    attr.struct_size = sizeof attr;
    attr.flags = MLC_POOL_ONE_BLOCK_PER_SLAB | MLC_POOL_NO_CONTEXT_WAIT;
    return mlc_pool_create(&attr, &pool);
}

mlc_status_t find_current(DevicePool*& found) {
    mlc_pool_t context{};
    if (const mlc_status_t status = mlc_pool_default(MLC_KIND_DEVICE, MLC_CURRENT_DEVICE, &context))
        return status;
    std::atomic<DevicePool*>* const entry = entry_of(describe(context).device);
    if (entry == nullptr) return MLC_ERR_LIMIT;

    for (found = entry->load(); found == nullptr || found->default_pool.value != context.value;) {
        MallocPtr<DevicePool> ours(malloc_object<DevicePool>());
        if (!ours) return MLC_ERR_NO_MEMORY;
        ours->default_pool = context;
        if (const mlc_status_t status = create(ours->pool)) return status;
        if (!entry->compare_exchange_strong(found, ours.get())) {
            mlc_pool_destroy(ours->pool);
        } else if (const DevicePool* const replaced = std::exchange(found, ours.release())) {
            mlc_pool_destroy(replaced->pool);  // its blocks stay valid
        }
    }
    return MLC_OK;
}

void trim(int device, std::size_t spare) {
    for_each_device(device,
                    [&](mlc_pool_t pool) { mlc_pool_trim(pool, describe(pool).used + spare); });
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
    auto* const entry = malloc_object<DeferredFree>();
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
    if (has_context) trim(memory.device, request.spare);
    return 0;
}

void retry_deferred_frees() {
    for (DeferredFree* entry = deferred.exchange(nullptr); entry != nullptr;) {
        free_or_defer(*entry);
        std::free(std::exchange(entry, entry->next));
    }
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
    DevicePool* current = nullptr;
    if (const mlc_status_t status = find_current(current)) return status;
    return mlc_pool_alloc(current->pool, size, nullptr, block);
}

void mlc_python_free(void* block, std::size_t spare) { free_block(block, spare, nullptr); }

void mlc_python_give_back(int device) {
    retry_deferred_frees();
    trim(device, 0);
}

void mlc_python_usage(int device, std::size_t* used, std::size_t* reserved) {
    *used = *reserved = 0;
    for_each_device(device, [&](mlc_pool_t pool) {
        const mlc_pool_info_t info = describe(pool);
        *used += info.used;
        *reserved += info.reserved;
    });
}
