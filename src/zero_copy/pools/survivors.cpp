#include "zero_copy/pools/survivors.hpp"

#include "base/log.hpp"
#include "zero_copy/pools/store.hpp"

namespace mlc::zero_copy::pools {
namespace {

// The driver takes address space in aligned pieces of this size, and honours a wish for no less.
constexpr std::size_t kAddressPiece = 32 * kMiB;

Result grant(Range range, Device device) {
    const cuda::Access access{.location = {.id = device}};
    return calls().set_access(range.begin, range.length(), &access, 1);
}

Result map_for(Device device, Range range, cuda::AllocationHandle chunk) {
    Result result = calls().map_chunk(range.begin, range.length(), 0, chunk, 0);
    if (result == kSuccess && (result = grant(range, device)) != kSuccess) {
        calls().unmap_chunks(range.begin, range.length());
    }
    return result;
}

void grant_to_peers(Range range, Handle pool) {
    int count = 0;
    if (pool == nullptr || calls().device_count(&count) != kSuccess) return;
    for (Device device = 0; device < count; ++device) {
        cuda::Location location{.id = device};
        int flags = 0;
        if (calls().pool_access(&flags, pool, &location) == kSuccess && flags != 0) {
            grant(range, device);
        }
    }
}

bool reserve_exactly(Range range) {
    DevicePointer base = 0;
    if (calls().reserve_addresses(&base, range.length(), 0, range.begin, 0) != kSuccess) {
        return false;
    }
    if (base != range.begin) calls().free_addresses(base, range.length());
    return base == range.begin;
}

bool awaits_mapping(const Slab& slab) { return slab.chunk != 0 && slab.reservation.empty(); }

// The pieces that hold `first`, and the survivors that share one of them.
Range pieces_from(const Slab& first) MLC_REQUIRES(pools_lock) {
    Range pieces{align_down(first.key, kAddressPiece), first.key + 1};
    for (const Slab& slab : slabs.from(first.key)) {
        if (slab.key >= pieces.end) break;
        if (awaits_mapping(slab)) pieces.end = align_up(slab.range().end, kAddressPiece);
    }
    return pieces;
}

void free_if_unused(Range reservation) MLC_EXCLUDES(pools_lock) {
    {
        const Lock lock(pools_lock);
        if (reservation.empty() || std::ranges::count(slabs.overlapping(reservation), reservation,
                                                      &Slab::reservation) != 0) {
            return;
        }
    }
    calls().free_addresses(reservation.begin, reservation.length());
}

}  // namespace

cuda::AllocationHandle copy_to_chunk(Range slab, Device device) {
    const cuda::ChunkProperties properties{.location = {.id = device}};
    cuda::AllocationHandle chunk = 0;
    if (calls().create_chunk(&chunk, slab.length(), &properties, 0) != kSuccess) return 0;
    DevicePointer window = 0;
    Result result = calls().reserve_addresses(&window, slab.length(), 0, 0, 0);
    if (result == kSuccess) {
        result = map_for(device, Range::at(window, slab.length()), chunk);
        if (result == kSuccess) {
            result = calls().copy_on_device(window, slab.begin, slab.length());
            if (result == kSuccess) result = calls().synchronize_context();
            calls().unmap_chunks(window, slab.length());
        }
        calls().free_addresses(window, slab.length());
    }
    if (result != kSuccess) {
        log(MLC_LOG_WARN, "zero-copy pools: the data at %p ends with its context: CUDA error %d",
            pointer_to(slab.begin), result);
    }
    return chunk;
}

void map_survivors() {
    for (Range reservation;;) {
        Slab slab;
        CudaPool pool;
        Range pieces;
        {
            const Lock lock(pools_lock);
            const Slab* next = std::ranges::find_if(slabs, awaits_mapping);
            if (next == slabs.end()) return;
            slab = *next;
            pool = *slab.store->pool;
            pieces = pieces_from(slab);
        }
        if (!reservation.contains(slab.range())) {
            reservation = reserve_exactly(pieces)         ? pieces
                          : reserve_exactly(slab.range()) ? slab.range()
                                                          : Range();
        }
        if (reservation.empty() || map_for(pool.device, slab.range(), slab.chunk) != kSuccess) {
            calls().release_handle(slab.chunk);
            warn_of_loss(slab.key, "its address could not be had again");
            abandon_slab(slab.key);
            free_if_unused(std::exchange(reservation, {}));
            continue;
        }
        grant_to_peers(slab.range(), pool.handle);
        const Lock lock(pools_lock);
        slabs.find(slab.key)->reservation = reservation;
    }
}

void update_access_of_survivors(const CudaPool& pool) {
    for (Range range;;) {
        Handle handle = nullptr;
        {
            const Lock lock(pools_lock);
            const std::span<Slab> rest = slabs.from(range.end);
            const auto next = std::ranges::find_if(rest, [&](const Slab& slab) {
                return slab.store->pool == &pool && !slab.reservation.empty();
            });
            if (next == rest.end()) return;
            range = next->range();
            handle = pool.handle;
        }
        grant_to_peers(range, handle);
    }
}

void unmap_survivor(const Slab& slab) {
    calls().unmap_chunks(slab.key, slab.length);
    calls().release_handle(slab.chunk);
    free_if_unused(slab.reservation);
}

void warn_of_loss(Address slab, const char* why) {
    log(MLC_LOG_WARN, "zero-copy pools: the pool memory at %p ends with its context, as %s",
        pointer_to(slab), why);
}

}  // namespace mlc::zero_copy::pools
