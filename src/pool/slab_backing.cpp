#include "pool/slab_backing.hpp"

#include <bit>

#include "base/log.hpp"

namespace mlc::pool::slab_backing {
namespace {

constexpr std::size_t kLeastWaste = std::size_t{32} << 20;
constexpr std::size_t kMostHeadroom = std::size_t{256} << 20;

Result allocate_slab(mlc_kind_t kind, std::size_t length, Address& base) {
    DevicePointer device = 0;
    void* host = nullptr;
    const Result result = kind == MLC_KIND_DEVICE ? calls().allocate_device(&device, length)
                          : kind == MLC_KIND_MANAGED
                              ? calls().allocate_managed(&device, length, cuda::kAttachGlobal)
                              : calls().allocate_pinned(&host, length, cuda::kHostPortable);
    base = host != nullptr ? address_of(host) : device;
    MLC_DEBUG_LOG("slab pool: new slab of %zu bytes at %p: driver result %d", length,
                  pointer_to(base), result);
    return result;
}

// The driver waits for the context in each of these frees. If the context has been destroyed, its
// slabs are gone already.
void release_idle_slabs(Pool& pool, std::size_t keep, Idle which) {
    pool.release_idle_slabs(keep, which, [&](Range range) {
        if (!pool.owner->is_alive()) return;
        MLC_DEBUG_LOG("slab pool: freeing the slab of %zu bytes at %p", range.length(),
                      pointer_to(range.begin));
        if (pool.attr.kind == MLC_KIND_PINNED) {
            calls().free_pinned(pointer_to(range.begin));
        } else {
            calls().free_device(range.begin);
        }
    });
}

// Needs a ScopedContext. Since the frees wait too, slabs go even if their stream had no event.
Result wait_and_release_slabs(Pool& pool, std::size_t keep) {
    if (stream::capture_in_progress(*pool.owner)) return cuda::kCaptureUnsupported;
    {
        const Lock lock(pool.mutex);
        if (pool.usage.reserved <= keep || pool.idle_bytes() == 0) return kSuccess;
        ++pool.usage.waits;
    }
    MLC_TRACE_LOG("slab pool: waiting for its streams, to trim to %zu bytes", keep);
    if (const Result result = pool.wait_for_streams()) return result;
    const stream::NoCapture no_capture;
    if (!no_capture) return cuda::kCaptureUnsupported;
    release_idle_slabs(pool, keep, Idle::kAll);
    return kSuccess;
}

// For a request that no idle slab could serve. They are given back if they hold a significant part
// of the pool, and only while that makes nobody wait. False if they had to stay.
bool release_waste(Pool& pool) {
    {
        const Lock lock(pool.mutex);
        if (pool.idle_bytes() < std::max(pool.usage.reserved / 64, kLeastWaste)) return true;
    }
    const stream::NoCapture no_capture;
    if (!no_capture || !stream::current_context_is_idle()) return false;
    pool.poll_streams();
    release_idle_slabs(pool, 0, Idle::kFinished);
    return true;
}

// Needs a ScopedContext. Only the streams of the pool's context get free lists.
Result identify(const Pool& pool, Stream stream, CallerStream& caller, bool& foreign) {
    Context context = pool.owner->handle;
    Result result = stream::identify(stream, caller);
    if (result == kSuccess && !stream::is_default(stream)) {
        result = calls().stream_context(stream, &context);
    }
    foreign = context != pool.owner->handle;
    return result;
}

// Searches from the cheapest source to the most expensive.
Result find_block(Pool& pool, std::size_t size, const CallerStream& caller, Block*& block) {
    const SizeClass size_class = size_class_of(size);
    const bool may_wait = pool.may_wait() && !caller.capturing;
    Result result = kSuccess;
    const auto reuse = [&](SizeClass from, Reuse at_least) {
        block = pool.reuse(size, from, caller, pool.may_wait() ? Reuse::kWaiting : at_least);
        return block != nullptr;
    };
    const auto grow = [&](std::size_t length) {
        const auto source = [&](std::size_t granted, Address& base) {
            return allocate_slab(pool.attr.kind, granted, base);
        };
        result = pool.grow(size, length, caller, source, block);
        return result == kSuccess;
    };

    if (reuse(size_class, Reuse::kKnown)) return kSuccess;
    std::size_t length = pool.preferred_slab_size(size);
    // Slabs that were just too small are piling up, so leave room for the next larger request.
    if (may_wait && size_class == kLarge && !release_waste(pool)) {
        length = pool.preferred_slab_size(std::min(2 * std::bit_ceil(size), size + kMostHeadroom));
    }
    if (grow(length)) return kSuccess;

    MLC_TRACE_LOG("slab pool: no slab of the preferred size for %zu bytes; trying the rest", size);
    if (grow(size) || reuse(size_class == kSmall ? kLarge : kSmall, Reuse::kFinished)) {
        return kSuccess;
    }
    if (may_wait) wait_and_release_slabs(pool, 0);
    return reuse(size_class, Reuse::kFinished) || grow(size) ? kSuccess : result;
}

}  // namespace

mlc_status_t allocate(Pool& pool, std::size_t size, Stream stream, Block*& block) {
    const ScopedContext scope(*pool.owner);
    if (!scope) return MLC_ERR_CONTEXT_GONE;
    CallerStream caller;
    bool foreign = false;
    if (const Result result = identify(pool, stream, caller, foreign)) return status_of(result);
    if (!foreign) pool.add_stream(caller);
    return status_of(find_block(pool, size, caller, block));
}

bool free(Pool& pool, Block& block, Stream stream) {
    const ScopedContext scope(*pool.owner);
    CallerStream caller;
    bool foreign = false;
    if (!scope) return pool.free_finished(block);
    if (identify(pool, stream, caller, foreign) != kSuccess) {
        MLC_TRACE_LOG("slab pool: stream %p is not valid; freeing on the legacy stream", stream);
        if (stream::identify(nullptr, caller) != kSuccess) return pool.free_finished(block);
        return pool.free(block, caller);
    }
    if (!foreign || caller.capturing) return pool.free(block, caller);
    MLC_TRACE_LOG("slab pool: waiting for stream %p, which is of another context", stream);
    calls().synchronize_stream(stream);
    return pool.free_finished(block);
}

mlc_status_t trim(Pool& pool, std::size_t keep) {
    const ScopedContext scope(*pool.owner);
    if (scope) return status_of(wait_and_release_slabs(pool, keep));
    if (!pool.owner->gone.load()) return MLC_ERR_DRIVER;
    release_idle_slabs(pool, keep, Idle::kAll);
    return MLC_OK;
}

}  // namespace mlc::pool::slab_backing
