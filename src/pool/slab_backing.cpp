#include "pool/slab_backing.hpp"

#include <limits>
#include <utility>

#include "base/malloc_ptr.hpp"
#include "stream/capture.hpp"
#include "stream/marker.hpp"

namespace mlc::pool::slab {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr std::size_t kPage = 2 * kMiB;   // the driver's unit
constexpr std::size_t kStep = 32 * kMiB;  // the least by which large slabs come and go
constexpr Moment kEver = std::numeric_limits<Moment>::max();

// Larger slabs leave fewer useless ends, so they grow with a pool that is filling up. One that has
// room, though in pieces too small, is near its peak, and a large slab would stay mostly unused.
std::size_t preferred_slab_size(std::size_t size, const Pool& pool) MLC_REQUIRES(pool_lock) {
    if (grade_of(size) == kSmall) return kPage;
    const bool filling = pool.reserved - pool.used <= pool.reserved / 16;
    const std::size_t least = filling ? std::clamp(pool.reserved / 8, kStep, 8 * kStep) : kStep;
    return align_up(std::max(size, least), kPage);
}

Result reserve(mlc_kind_t kind, std::size_t length, Range& range) {
    DevicePointer base = 0;
    void* host = nullptr;
    const Result result = kind == MLC_KIND_DEVICE ? calls().allocate_device(&base, length)
                          : kind == MLC_KIND_MANAGED
                              ? calls().allocate_managed(&base, length, cuda::kAttachGlobal)
                              : calls().allocate_pinned(&host, length, cuda::kHostPortable);
    range = Range::at(host != nullptr ? address_of(host) : base, length);
    return result;
}

void unreserve(mlc_kind_t kind, Range range) {
    if (kind == MLC_KIND_PINNED) {
        calls().free_pinned(pointer_to(range.begin));
    } else {
        calls().free_device(range.begin);
    }
}

// Gives back the idle slabs that are settled. Those of a context that has gone are only forgotten.
void shed(Pool& pool, std::size_t keep) {
    Slab* slabs = nullptr;
    {
        const Lock lock(pool_lock);
        if (pool.owner->gone.load()) pool.heap.settle(pool.heap.now());
        slabs = pool.heap.remove_idle_slabs(pool.reserved - std::min(pool.reserved, keep));
        for (Slab* slab = slabs; slab != nullptr; slab = slab->next) {
            pool.reserved -= slab->range.length();
        }
    }
    while (slabs != nullptr) {
        const Owned<Slab> slab(std::exchange(slabs, slabs->next));
        if (pool.owner->lives()) unreserve(pool.attr.kind, slab->range);
    }
}

// Needs a Visit, and no capture under way.
Result wait_and_shed(Pool& pool, std::size_t keep) {
    Moment moment = 0;
    {
        const Lock lock(pool_lock);
        if (pool.reserved <= keep || pool.heap.idle_bytes() == 0) return kSuccess;
        moment = pool.heap.now();
        ++pool.waits;
    }
    if (const Result result = calls().synchronize_context()) return result;
    {
        const Lock lock(pool_lock);
        pool.heap.settle(moment);
    }
    shed(pool, keep);
    return kSuccess;
}

// Ends one holder's use. True if a closed pool now has a slab to give back.
bool release(Block& block, Lane* lane) MLC_REQUIRES(pool_lock) {
    if (--block.holders != 0) return false;
    Pool& pool = *block.pool;
    const Slab& slab = *block.slab;
    pool.take_back(block);
    pool.heap.give(block, lane);
    return pool.closed && slab.taken == 0;
}

void release_from_graph(void* block) {
    const Lock lock(pool_lock);
    release(*static_cast<Block*>(block), nullptr);
}

// One call's stream, in the visited context.
class User {
  public:
    User(Pool& pool, Stream stream) : pool_(pool), stream_(stream) {
        Context context = pool.owner->context;
        capturing_ = stream::is_capturing(stream);
        // Asking a capturing stream for its id invalidates the capture.
        result_ = capturing_ ? kSuccess : calls().stream_id(stream, &id_);
        if (result_ == kSuccess && !stream::is_default(stream)) {
            result_ = calls().stream_context(stream, &context);
        }
        foreign_ = context != pool.owner->context;
        if (result_ != kSuccess || foreign_) return;
        if (capturing_) {
            stream::watch_capture(*pool.owner, stream);
        } else {
            open_lane();
        }
    }

    Result result() const { return result_; }
    Stream stream() const { return stream_; }
    bool capturing() const { return capturing_; }

    // Waiting for our context would not cover this stream's work.
    bool foreign() const { return foreign_; }

    // A graph is not ordered after the stream that captured it, so it has no use of that lane.
    Lane* lane() const MLC_REQUIRES(pool_lock) {
        return result_ != kSuccess || capturing_ ? nullptr : pool_.heap.lane_of(id_);
    }

  private:
    // Without one, the stream is served from the common lane.
    void open_lane() {
        {
            const Lock lock(pool_lock);
            if (lane() != nullptr || pool_.heap.reassign_lane(id_) != nullptr) return;
        }
        Owned<Lane> fresh(make<Lane>());
        const Lock lock(pool_lock);
        if (!fresh || lane() != nullptr) return;
        fresh->stream = id_;
        pool_.heap.add_lane(*fresh.release());
    }

    Pool& pool_;
    Stream stream_;
    UniqueId id_ = 0;
    Result result_;
    bool foreign_;
    bool capturing_;
};

// The search for one block, from the cheapest source to the dearest.
class Request {
  public:
    Request(Pool& pool, std::size_t size, const User& user)
        : pool_(pool), size_(size), user_(user) {}

    mlc_status_t serve(Address& base) {
        const Grade grade = grade_of(size_);
        if (!(reuse(grade) || grow_frugally() || last_resort(grade))) return status_of(failure_);
        if (user_.capturing()) stream::after_graph(user_.stream(), release_from_graph, block_);
        base = block_->base;
        return MLC_OK;
    }

  private:
    bool may_wait() const {
        return (pool_.attr.flags & MLC_POOL_NO_CONTEXT_WAIT) == 0 && !user_.capturing() &&
               !stream::capture_under_way(*pool_.owner);
    }

    bool take(Block* block) MLC_REQUIRES(pool_lock) {
        if (block == nullptr) return false;
        pool_.heap.take(*block, size_);
        pool_.hand_out(*block);
        block->holders += user_.capturing();
        block_ = block;
        return true;
    }

    bool take_ready(Grade grade) {
        const Lock lock(pool_lock);
        if (!blocks.restock()) return false;
        Lane* lane = user_.lane();
        if (lane != nullptr) waited_ = lane->waited = std::max(lane->waited, waited_);
        return take(pool_.heap.fit(size_, grade, lane, std::max(waited_, pool_.heap.settled())));
    }

    bool reuse(Grade grade) {
        return take_ready(grade) || (may_wait() && wait_for_fit(grade) && take_ready(grade));
    }

    bool wait_for_fit(Grade grade) {
        Moment moment = 0;
        {
            const Lock lock(pool_lock);
            const auto fits = [&]() MLC_REQUIRES(pool_lock) {
                return pool_.heap.fit(size_, grade, nullptr, kEver) != nullptr;
            };
            if (!fits()) pool_.heap.coalesce_across_lanes();
            if (!fits()) return false;
            moment = pool_.heap.now();
            ++pool_.waits;
        }
        Handle event = nullptr;
        if (stream::mark_context(*pool_.owner, event) != kSuccess) return false;
        if (event == nullptr) {
            const Lock lock(pool_lock);
            pool_.heap.settle(moment);
            return true;
        }
        const Result result = calls().wait_event(user_.stream(), event, 0);
        calls().destroy_event(event);
        if (result == kSuccess) waited_ = moment;
        return result == kSuccess;
    }

    // Idle slabs are all too small, or we would not be here. Giving them back stalls the caller, so
    // it is done only when they amount to something.
    bool grow_frugally() {
        bool wasteful = false;
        std::size_t length = 0;
        {
            const Lock lock(pool_lock);
            wasteful = grade_of(size_) == kLarge &&
                       pool_.heap.idle_bytes() >= std::max(pool_.reserved / 64, kStep);
            length = preferred_slab_size(size_, pool_);
        }
        if (wasteful && may_wait()) wait_and_shed(pool_, 0);
        return grow(length);
    }

    bool last_resort(Grade grade) {
        if (grow(size_) || reuse(grade == kSmall ? kLarge : kSmall)) return true;
        if (may_wait()) wait_and_shed(pool_, 0);
        return reuse(grade) || grow(size_);
    }

    bool grow(std::size_t length) {
        failure_ = cuda::kOutOfMemory;
        Owned<Slab> slab(make<Slab>());
        {
            const Lock lock(pool_lock);
            length = std::min(length, align_down(pool_.room(pool_.reserved), kGranule));
            if (!slab || length < size_) return false;
            pool_.promised += length;
        }
        const Result result = reserve(pool_.attr.kind, length, slab->range);
        {
            const Lock lock(pool_lock);
            const bool stocked = result == kSuccess && blocks.restock();
            pool_.promised -= length;
            if (stocked) {
                pool_.reserved += length;
                pool_.reserved_peak = std::max(pool_.reserved_peak, pool_.reserved);
                slab->grade = grade_of(size_);
                return take(&pool_.heap.add_slab(*slab.release(), pool_, user_.lane()));
            }
        }
        if (result == kSuccess) {
            unreserve(pool_.attr.kind, slab->range);
        } else {
            failure_ = result;
        }
        return false;
    }

    Pool& pool_;
    std::size_t size_;
    const User& user_;
    Moment waited_ = 0;
    Block* block_ = nullptr;
    Result failure_ = kSuccess;
};

}  // namespace

mlc_status_t allocate(Pool& pool, std::size_t size, Stream stream, Address& base) {
    const Visit visit(*pool.owner);
    if (!visit) return MLC_ERR_CONTEXT_GONE;
    const User user(pool, stream);
    if (user.result() != kSuccess) return status_of(user.result());
    return Request(pool, size, user).serve(base);
}

bool free(Block& block, Stream stream) {
    const Visit visit(*block.pool->owner);
    if (!visit) {
        const Lock lock(pool_lock);
        return release(block, nullptr);
    }
    const User user(*block.pool, stream);
    if (user.capturing()) {
        stream::after_graph(stream, release_from_graph,
                            &block);  // the graph takes the user's place
        return false;
    }
    if (user.foreign()) calls().synchronize_stream(stream);
    const Lock lock(pool_lock);
    return release(block, user.lane());
}

mlc_status_t trim(Pool& pool, std::size_t keep) {
    const Visit visit(*pool.owner);
    if (!visit) {
        shed(pool, keep);
        return pool.owner->gone.load() ? MLC_OK : MLC_ERR_DRIVER;
    }
    return stream::capture_under_way(*pool.owner) ? MLC_ERR_CAPTURING
                                                  : status_of(wait_and_shed(pool, keep));
}

}  // namespace mlc::pool::slab
