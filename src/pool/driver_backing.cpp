#include "pool/driver_backing.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/log.hpp"
#include "base/malloc_ptr.hpp"
#include "pool/pool_table.hpp"

namespace mlc::pool::driver_backing {
namespace {

constinit std::array<Shared<Address>, 256> last_freed;
constinit std::atomic<std::size_t> frees{0};

// These two need a ScopedContext.
Result allocate_on(Pool& pool, std::size_t size, Stream stream, DevicePointer& base) {
    if (stream == MLC_ANY_STREAM) {
        return stream::with_own_stream([&](Stream own) {
            const Result result = calls().allocate_from_pool(&base, size, pool.driver_pool, own);
            return result == kSuccess ? calls().synchronize_stream(own) : result;
        });
    }
    if (stream::is_capturing(stream)) stream::watch_capture(stream);
    return calls().allocate_from_pool(&base, size, pool.driver_pool, stream);
}

Result free_on(Pool& pool, Address base, Stream stream) {
    const auto free_and_note = [&](Stream on) {
        const Result result = calls().free_async(base, on);
        CallerStream caller;
        if (result == kSuccess && stream::identify(on, *pool.owner, caller) == kSuccess) {
            pool.note_free(caller);
        }
        return result;
    };
    if (stream != MLC_ANY_STREAM) return free_and_note(stream);
    return stream::with_own_stream([&](Stream own) {
        Handle event = nullptr;
        Result result = stream::mark_context(*pool.owner, event);
        if (result == kSuccess && event != nullptr) {
            result = calls().wait_event(own, event, 0);
            calls().destroy_event(event);
        }
        return result == kSuccess ? free_and_note(own) : result;
    });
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

mlc_status_t allocate(Pool& pool, std::size_t size, Stream stream, Block*& block) {
    const ScopedContext scope(*pool.owner);
    if (!scope) return MLC_ERR_CONTEXT_GONE;
    MallocPtr<Block> created(malloc_object<Block>());
    {
        const Lock lock(pool.mutex);
        if (!created || size > pool.usage.room(pool.usage.used)) return MLC_ERR_NO_MEMORY;
        pool.usage.pending += size;
    }
    DevicePointer base = 0;
    const Result result = allocate_on(pool, size, stream, base);
    const Lock lock(pool.mutex);
    pool.usage.pending -= size;
    if (result != kSuccess) return status_of(result);
    pool.usage.add_block(size);
    *created = {.base = base, .size = size, .pool = &pool};
    block = created.release();
    return MLC_OK;
}

mlc_status_t free(Pool& pool, Block& block, Stream stream, bool& drained) {
    if (const ScopedContext scope(*pool.owner); scope) {
        if (const Result result = free_on(pool, block.base, stream)) return status_of(result);
    } else {
        // The memory outlives the context, but the stream does not.
        calls().free_device(block.base);
    }
    last_freed[frees++ % last_freed.size()].store(block.base);
    const MallocPtr<Block> descriptor(&block);
    const Lock lock(pool.mutex);
    pool.usage.remove_block(block.size);
    drained = pool.closed && pool.usage.blocks == 0;
    if (drained) queue_for_trim(pool);
    return MLC_OK;
}

// The driver gives back only memory whose free it has seen finish.
Result trim(Pool& pool, std::size_t keep, Patience patience) {
    const ScopedContext scope(*pool.owner);
    if (!scope) return kSuccess;
    if (stream::capture_in_progress(*pool.owner)) return cuda::kCaptureUnsupported;
    stream::becomes_true([&] { return pool.poll_fences(); }, patience);
    return calls().trim_pool(pool.driver_pool, keep);
}

void read_reserved(const Pool& pool, mlc_pool_info_t& info) {
    calls().pool_attribute(pool.driver_pool, cuda::PoolAttribute::kReserved, &info.reserved);
    calls().pool_attribute(pool.driver_pool, cuda::PoolAttribute::kReservedPeak,
                           &info.reserved_peak);
}

bool was_freed_recently(Address base) {
    return std::ranges::any_of(last_freed, [&](const auto& freed) { return freed.load() == base; });
}

}  // namespace mlc::pool::driver_backing
