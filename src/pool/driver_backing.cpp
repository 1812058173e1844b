#include "pool/driver_backing.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/log.hpp"
#include "stream/capture.hpp"

namespace mlc::pool::driver_backing {
namespace {

constinit std::array<Address, 256> last_freed MLC_GUARDED_BY(pool_lock){};
constinit std::size_t frees MLC_GUARDED_BY(pool_lock) = 0;

// The driver gives back only memory whose free it has seen complete. Needs a ScopedContext.
Result wait_and_trim(const Pool& pool, std::size_t keep) {
    if (stream::capture_in_progress(*pool.owner)) return cuda::kCaptureUnsupported;
    MLC_TRACE_LOG("driver pool: waiting for the context, to trim to %zu bytes", keep);
    if (const Result result = calls().synchronize_context()) return result;
    return calls().trim_pool(pool.driver_pool, keep);
}

// Needs a ScopedContext.
Result allocate_or_trim(const Pool& pool, std::size_t size, Stream stream, DevicePointer& base) {
    if (stream::is_capturing(stream)) stream::watch_capture(*pool.owner, stream);
    const Result result = calls().allocate_from_pool(&base, size, pool.driver_pool, stream);
    if (result != cuda::kOutOfMemory || (pool.attr.flags & MLC_POOL_NO_CONTEXT_WAIT) != 0 ||
        wait_and_trim(pool, 0) != kSuccess) {
        return result;
    }
    return calls().allocate_from_pool(&base, size, pool.driver_pool, stream);
}

}  // namespace

mlc_status_t open(Pool& pool) {
    cuda::PoolProperties properties{.location = {.id = pool.owner->device}};
    if ((pool.attr.handle_types & MLC_CAP_HANDLE_FD) != 0) {
        properties.handle_types |= cuda::kHandleTypeFd;
    }
    if ((pool.attr.handle_types & MLC_CAP_HANDLE_FABRIC) != 0) {
        properties.handle_types |= cuda::kHandleTypeFabric;
    }
    // To an older driver the field is reserved, and must be zero.
    if (cuda::driver()->version() >= cuda::kDecompressSince)
        properties.usage = cuda::kUsageDecompress;
    Result result = calls().create_pool(&pool.driver_pool, &properties);
    if (result != kSuccess && properties.usage != 0) {
        MLC_TRACE_LOG("driver pool: error %d with the decompression flag; trying without", result);
        properties.usage = 0;
        result = calls().create_pool(&pool.driver_pool, &properties);
    }
    if (result != kSuccess) {
        return result == cuda::kInvalidValue ? MLC_ERR_UNSUPPORTED : status_of(result);
    }
    pool.decompress_flag = properties.usage != 0;

    std::uint64_t threshold = pool.attr.release_threshold;
    if (threshold == 0) threshold = std::numeric_limits<std::uint64_t>::max();
    result = calls().set_pool_attribute(pool.driver_pool, cuda::PoolAttribute::kReleaseThreshold,
                                        &threshold);
    if (result != kSuccess) close(pool);
    return status_of(result);
}

// A CUmemoryPool belongs to the device, and outlives contexts.
void close(const Pool& pool) { calls().destroy_pool(pool.driver_pool); }

mlc_status_t allocate(Pool& pool, std::size_t size, Stream stream, Address& base) {
    const ScopedContext scope(*pool.owner);
    if (!scope) return MLC_ERR_CONTEXT_GONE;
    Block* block = nullptr;
    {
        const LockWithSpares lock;
        if (!lock.has_spares() || size > pool.room_under_limit(pool.used)) return MLC_ERR_NO_MEMORY;
        block = &block_table.take_spare();
        pool.pending += size;
    }
    DevicePointer address = 0;
    const Result result = allocate_or_trim(pool, size, stream, address);
    const Lock lock(pool_lock);
    pool.pending -= size;
    if (result != kSuccess) {
        block_table.put_spare(*block);
        return status_of(result);
    }
    *block = {.base = address, .size = size, .pool = &pool};
    base = pool.note_allocated(*block);
    return MLC_OK;
}

mlc_status_t free(Block& block, Stream stream, bool& drained) {
    Pool& pool = *block.pool;
    Result result = kSuccess;
    if (const ScopedContext scope(*pool.owner); scope) {
        result = calls().free_async(block.base, stream);
    } else {
        // The memory outlives the context, but the stream does not.
        calls().free_device(block.base);
    }
    const Lock lock(pool_lock);
    if (result != kSuccess) {
        block_table.insert(block);
        return status_of(result);
    }
    last_freed[frees++ % last_freed.size()] = block.base;
    pool.note_freed(block);
    block_table.put_spare(block);
    drained = pool.closed && pool.block_count == 0;
    return MLC_OK;
}

mlc_status_t trim(Pool& pool, std::size_t keep) {
    const ScopedContext scope(*pool.owner);
    return scope ? status_of(wait_and_trim(pool, keep)) : MLC_OK;
}

void read_reserved(const Pool& pool, mlc_pool_info_t& info) {
    calls().pool_attribute(pool.driver_pool, cuda::PoolAttribute::kReserved, &info.reserved);
    calls().pool_attribute(pool.driver_pool, cuda::PoolAttribute::kReservedPeak,
                           &info.reserved_peak);
}

bool was_freed_recently(Address base) {
    return std::ranges::find(last_freed, base) != last_freed.end();
}

}  // namespace mlc::pool::driver_backing
