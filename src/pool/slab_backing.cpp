#include "pool/slab_backing.hpp"

#include <limits>
#include <utility>

#include "base/assert.hpp"
#include "base/log.hpp"
#include "base/malloc_ptr.hpp"
#include "stream/capture.hpp"
#include "stream/marker.hpp"

namespace mlc::pool::slab_backing {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr std::size_t kPage = 2 * kMiB;            // the driver's unit
constexpr std::size_t kLargeSlabStep = 32 * kMiB;  // the smallest preferred large slab
constexpr Epoch kLastEpoch = std::numeric_limits<Epoch>::max();

// Larger slabs waste less at their ends, so slabs grow with a pool that is filling up. A pool with
// free space that is too fragmented is near its peak, and a large slab would stay mostly unused.
std::size_t preferred_slab_size(std::size_t size, const Pool& pool) MLC_REQUIRES(pool_lock) {
    if (size_class_of(size) == kSmall) return kPage;
    const bool filling = pool.reserved - pool.used <= pool.reserved / 16;
    const std::size_t least =
        filling ? std::clamp(pool.reserved / 8, kLargeSlabStep, 8 * kLargeSlabStep)
                : kLargeSlabStep;
    return align_up(std::max(size, least), kPage);
}

Result allocate_slab(mlc_kind_t kind, std::size_t length, Range& range) {
    DevicePointer base = 0;
    void* host = nullptr;
    const Result result = kind == MLC_KIND_DEVICE ? calls().allocate_device(&base, length)
                          : kind == MLC_KIND_MANAGED
                              ? calls().allocate_managed(&base, length, cuda::kAttachGlobal)
                              : calls().allocate_pinned(&host, length, cuda::kHostPortable);
    range = Range::at(host != nullptr ? address_of(host) : base, length);
    MLC_DEBUG_LOG("slab pool: new slab of %zu bytes at %p: driver result %d", length,
                  pointer_to(range.begin), result);
    return result;
}

void free_slab(mlc_kind_t kind, Range range) {
    MLC_DEBUG_LOG("slab pool: freeing the slab of %zu bytes at %p", range.length(),
                  pointer_to(range.begin));
    if (kind == MLC_KIND_PINNED) {
        calls().free_pinned(pointer_to(range.begin));
    } else {
        calls().free_device(range.begin);
    }
}

// Frees the idle slabs that no queued work can still use. If the context has been destroyed, its
// slabs are gone already, and only their descriptors are freed.
void release_idle_slabs(Pool& pool, std::size_t keep) {
    Slab* slabs = nullptr;
    {
        const Lock lock(pool_lock);
        if (pool.owner->gone.load()) pool.heap.mark_completed(pool.heap.current_epoch());
        slabs = pool.heap.remove_idle_slabs(pool.reserved - std::min(pool.reserved, keep));
        for (Slab* slab = slabs; slab != nullptr; slab = slab->next) {
            MLC_ASSERT(slab->used_blocks == 0 && pool.reserved >= slab->range.length());
            pool.reserved -= slab->range.length();
        }
    }
    while (slabs != nullptr) {
        const MallocPtr<Slab> slab(std::exchange(slabs, slabs->next));
        if (pool.owner->is_alive()) free_slab(pool.attr.kind, slab->range);
    }
}

// Needs a ScopedContext, and no capture in progress.
Result wait_and_release_slabs(Pool& pool, std::size_t keep) {
    Epoch epoch = 0;
    {
        const Lock lock(pool_lock);
        if (pool.reserved <= keep || pool.heap.idle_bytes() == 0) return kSuccess;
        epoch = pool.heap.current_epoch();
        ++pool.waits;
    }
    MLC_TRACE_LOG("slab pool: waiting for the context, to trim to %zu bytes", keep);
    if (const Result result = calls().synchronize_context()) return result;
    {
        const Lock lock(pool_lock);
        pool.heap.mark_completed(epoch);
    }
    release_idle_slabs(pool, keep);
    return kSuccess;
}

// True if a closed pool now has a slab to give back.
bool drop_reference(Block& block, StreamFreeList* free_list) MLC_REQUIRES(pool_lock) {
    MLC_ASSERT(block.references != 0);
    if (--block.references != 0) return false;
    Pool& pool = *block.pool;
    const Slab& slab = *block.slab;
    pool.note_freed(block);
    pool.heap.put_back(block, free_list);
    return pool.closed && slab.used_blocks == 0;
}

void release_from_graph(void* block) {
    const Lock lock(pool_lock);
    drop_reference(*static_cast<Block*>(block), nullptr);
}

// The stream that the caller passed. Needs a ScopedContext.
class CallerStream {
  public:
    CallerStream(Pool& pool, Stream stream) : pool_(pool), stream_(stream) {
        Context context = pool.owner->handle;
        capturing_ = stream::is_capturing(stream);
        // Asking a capturing stream for its id invalidates the capture.
        result_ = capturing_ ? kSuccess : calls().stream_id(stream, &id_);
        if (result_ == kSuccess && !stream::is_default(stream)) {
            result_ = calls().stream_context(stream, &context);
        }
        foreign_ = context != pool.owner->handle;
        if (result_ != kSuccess || foreign_) return;
        if (capturing_) {
            stream::watch_capture(*pool.owner, stream);
        } else {
            ensure_free_list();
        }
    }

    Result result() const { return result_; }
    Stream stream() const { return stream_; }
    bool capturing() const { return capturing_; }

    // The stream belongs to another context, so a wait for the pool's would not cover its work.
    bool foreign() const { return foreign_; }

    // Null during a capture: a graph is not ordered after the stream that captured it.
    StreamFreeList* free_list() const MLC_REQUIRES(pool_lock) {
        return result_ != kSuccess || capturing_ ? nullptr : pool_.heap.free_list_of(id_);
    }

  private:
    // If there is no memory for one, the stream uses the shared list.
    void ensure_free_list() {
        {
            const Lock lock(pool_lock);
            if (free_list() != nullptr || pool_.heap.reassign_free_list(id_) != nullptr) return;
        }
        MallocPtr<StreamFreeList> created(malloc_object<StreamFreeList>());
        const Lock lock(pool_lock);
        if (!created || free_list() != nullptr) return;
        created->stream = id_;
        pool_.heap.add_free_list(*created.release());
    }

    Pool& pool_;
    Stream stream_;
    UniqueId id_ = 0;
    Result result_;
    bool foreign_;
    bool capturing_;
};

// The search for one block, from the cheapest source to the most expensive.
class BlockSearch {
  public:
    BlockSearch(Pool& pool, std::size_t size, const CallerStream& caller)
        : pool_(pool), size_(size), caller_(caller) {}

    mlc_status_t run(Address& base) {
        const SizeClass size_class = size_class_of(size_);
        if (!(reuse(size_class) || trim_and_grow() || retry_when_full(size_class)))
            return status_of(failure_);
        if (caller_.capturing())
            stream::on_graph_destroyed(caller_.stream(), release_from_graph, block_);
        base = block_->base;
        return MLC_OK;
    }

  private:
    bool may_wait() const {
        return (pool_.attr.flags & MLC_POOL_NO_CONTEXT_WAIT) == 0 && !caller_.capturing() &&
               !stream::capture_in_progress(*pool_.owner);
    }

    bool take(Block* block) MLC_REQUIRES(pool_lock) {
        if (block == nullptr) return false;
        pool_.heap.take(*block, size_);
        pool_.note_allocated(*block);
        block->references += caller_.capturing();
        block_ = block;
        return true;
    }

    bool take_ready(SizeClass size_class) {
        const LockWithSpares lock;
        if (!lock.has_spares()) return false;
        StreamFreeList* free_list = caller_.free_list();
        if (free_list != nullptr)
            waited_epoch_ = free_list->waited_epoch =
                std::max(free_list->waited_epoch, waited_epoch_);
        return take(pool_.heap.best_fit(size_, size_class, free_list,
                                        std::max(waited_epoch_, pool_.heap.completed_epoch())));
    }

    bool reuse(SizeClass size_class) {
        return take_ready(size_class) ||
               (may_wait() && wait_for_fit(size_class) && take_ready(size_class));
    }

    bool wait_for_fit(SizeClass size_class) {
        Epoch epoch = 0;
        {
            const Lock lock(pool_lock);
            const auto fits = [&]() MLC_REQUIRES(pool_lock) {
                return pool_.heap.best_fit(size_, size_class, nullptr, kLastEpoch) != nullptr;
            };
            if (!fits()) pool_.heap.coalesce_across_streams();
            if (!fits()) return false;
            epoch = pool_.heap.current_epoch();
            ++pool_.waits;
        }
        MLC_TRACE_LOG("slab pool: stream %p waits for the context, to reuse %zu bytes",
                      caller_.stream(), size_);
        Handle event = nullptr;
        if (stream::record_context_event(*pool_.owner, event) != kSuccess) return false;
        if (event == nullptr) {
            const Lock lock(pool_lock);
            pool_.heap.mark_completed(epoch);
            return true;
        }
        const Result result = calls().wait_event(caller_.stream(), event, 0);
        calls().destroy_event(event);
        if (result == kSuccess) waited_epoch_ = epoch;
        return result == kSuccess;
    }

    // No idle slab could serve this request. Freeing them stalls the caller, so it is done only
    // when they hold a significant part of the pool.
    bool trim_and_grow() {
        bool wasteful = false;
        std::size_t length = 0;
        {
            const Lock lock(pool_lock);
            wasteful = size_class_of(size_) == kLarge &&
                       pool_.heap.idle_bytes() >= std::max(pool_.reserved / 64, kLargeSlabStep);
            length = preferred_slab_size(size_, pool_);
        }
        if (wasteful && may_wait()) wait_and_release_slabs(pool_, 0);
        return grow(length);
    }

    bool retry_when_full(SizeClass size_class) {
        MLC_TRACE_LOG("slab pool: no slab of the preferred size for %zu bytes; trying the rest",
                      size_);
        if (grow(size_) || reuse(size_class == kSmall ? kLarge : kSmall)) return true;
        if (may_wait()) wait_and_release_slabs(pool_, 0);
        return reuse(size_class) || grow(size_);
    }

    bool grow(std::size_t length) {
        failure_ = cuda::kOutOfMemory;
        MallocPtr<Slab> slab(malloc_object<Slab>());
        {
            const Lock lock(pool_lock);
            length = std::min(length, align_down(pool_.room_under_limit(pool_.reserved), kGranule));
            if (!slab || length < size_) return false;
            pool_.pending += length;
        }
        const Result result = allocate_slab(pool_.attr.kind, length, slab->range);
        {
            const LockWithSpares lock;
            pool_.pending -= length;
            if (result == kSuccess && lock.has_spares()) {
                pool_.reserved += length;
                pool_.reserved_peak = std::max(pool_.reserved_peak, pool_.reserved);
                slab->size_class = size_class_of(size_);
                return take(&pool_.heap.add_slab(*slab.release(), pool_, caller_.free_list()));
            }
        }
        if (result == kSuccess) {
            free_slab(pool_.attr.kind, slab->range);
        } else {
            failure_ = result;
        }
        return false;
    }

    Pool& pool_;
    std::size_t size_;
    const CallerStream& caller_;
    Epoch waited_epoch_ = 0;
    Block* block_ = nullptr;
    Result failure_ = kSuccess;
};

}  // namespace

mlc_status_t allocate(Pool& pool, std::size_t size, Stream stream, Address& base) {
    const ScopedContext scope(*pool.owner);
    if (!scope) return MLC_ERR_CONTEXT_GONE;
    const CallerStream caller(pool, stream);
    if (caller.result() != kSuccess) return status_of(caller.result());
    MLC_ASSERT(size != 0 && size % kGranule == 0);
    return BlockSearch(pool, size, caller).run(base);
}

bool free(Block& block, Stream stream) {
    const ScopedContext scope(*block.pool->owner);
    if (!scope) {
        const Lock lock(pool_lock);
        return drop_reference(block, nullptr);
    }
    const CallerStream caller(*block.pool, stream);
    if (caller.capturing()) {
        MLC_TRACE_LOG("slab pool: %p was freed in a capture; the graph now holds it",
                      pointer_to(block.base));
        stream::on_graph_destroyed(stream, release_from_graph, &block);
        return false;
    }
    if (caller.foreign()) {
        MLC_TRACE_LOG("slab pool: waiting for stream %p, which is of another context", stream);
        calls().synchronize_stream(stream);
    }
    const Lock lock(pool_lock);
    return drop_reference(block, caller.free_list());
}

mlc_status_t trim(Pool& pool, std::size_t keep) {
    const ScopedContext scope(*pool.owner);
    if (!scope) {
        release_idle_slabs(pool, keep);
        return pool.owner->gone.load() ? MLC_OK : MLC_ERR_DRIVER;
    }
    return stream::capture_in_progress(*pool.owner) ? MLC_ERR_CAPTURING
                                                    : status_of(wait_and_release_slabs(pool, keep));
}

}  // namespace mlc::pool::slab_backing
