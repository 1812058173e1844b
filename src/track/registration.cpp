#include "track/registration.hpp"

#include "cuda/attach.hpp"
#include "cuda/describe.hpp"
#include "cuda/driver.hpp"
#include "track/free.hpp"
#include "cuda/hooks/handlers.hpp"
#include "track/alloc.hpp"
#include "track/lookup.hpp"
#include "track/mode.hpp"
#include "track/region_events.hpp"

namespace mlc::cuda {
namespace {

using cache::Allocation;
using cache::Record;
using cache::records;
using cache::Region;
using cache::regions;

// A block in a registered pool of CUDA memory is of the pool's kind, and needs no question.
std::optional<mlc_kind_t> kind_of_pool_around(Range range) {
    return cache::read([&]() -> std::optional<mlc_kind_t> {
        const Region* pool = regions.around(range);
        if (pool == nullptr || pool->kind() == MLC_KIND_HOST) return std::nullopt;
        return pool->kind();
    });
}

// Finds the one kind of a range, and leaves a true record for each allocation in it.
mlc_status_t survey(Range range, mlc_kind_t& kind) {
    if (const auto inherited = kind_of_pool_around(range)) {
        kind = *inherited;
        return MLC_OK;
    }
    Allocation current = adopt(range.begin);
    kind = current.kind;
    if (!current.exists()) return check_extent(current, range);
    while (current.range.end < range.end) {
        current = adopt(current.range.end);
        if (current.kind == MLC_KIND_UNKNOWN) return MLC_ERR_DRIVER;
        if (current.kind != kind) return MLC_ERR_RANGE_MIXED;
    }
    return MLC_OK;
}

// Records whose end no hook would see must not outlast the last region that vouched for them.
void drop_unwatched_records(Range range) MLC_REQUIRES(state_lock) {
    records.for_each(range, [](Record& record) MLC_REQUIRES(state_lock) {
        const bool watched = mode().hooks != 0 && record.origin() != MLC_ORIGIN_GRAPH;
        if (!watched && record.is_standing() && !regions.map().first_value(record.range())) {
            records.erase(record);
        }
    });
}

mlc_status_t pin(Range range) {
    constexpr unsigned kPortable = 1;
    if (driver() == nullptr) return MLC_ERR_UNSUPPORTED;
    const Result result = driver()->pin_host(pointer_to(range.begin), range.length(), kPortable);
    if (result != kSuccess) return result == kOutOfMemory ? MLC_ERR_NO_MEMORY : MLC_ERR_DRIVER;
    adopt(range.begin, {MLC_ORIGIN_REGISTERED, true});
    return MLC_OK;
}

// Our own call passes through no import slot, so the cache is told by hand.
void unpin(Address base) {
    if (id_at(base) == 0) return;  // the driver has gone, or we are a child
    meaning::release([&] { return driver()->unpin_host(pointer_to(base)); }, base);
}

mlc_status_t link(const Registration& wish, mlc_kind_t kind, bool pinned, mlc_region_t& handle) {
    const Lock lock(state_lock);
    Region* region = nullptr;
    const mlc_status_t status = regions.insert(wish.range, kind, wish.name, region);
    if (status != MLC_OK) return status;
    region->pinned = pinned;
    handle = region->handle();
    announce_begin(*region, event::audience_for(MLC_EVENT_REGION_BEGIN), 0);
    return MLC_OK;
}

mlc_status_t try_to_register(const Registration& wish, mlc_region_t& handle) {
    mlc_kind_t kind = MLC_KIND_UNKNOWN;
    if (const mlc_status_t status = survey(wish.range, kind); status != MLC_OK) return status;

    const auto is_host = [](mlc_kind_t any) {
        return any == MLC_KIND_HOST || any == MLC_KIND_PINNED;
    };
    const mlc_kind_t stated = wish.kind != MLC_KIND_UNKNOWN ? wish.kind : kind;
    if (wish.pin ? !is_host(kind) || !is_host(stated) : stated != kind) return MLC_ERR_WRONG_KIND;
    if (!wish.pin || kind == MLC_KIND_PINNED) return link(wish, kind, false, handle);

    if (const mlc_status_t status = pin(wish.range); status != MLC_OK) return status;
    const mlc_status_t status = link(wish, MLC_KIND_PINNED, true, handle);
    if (status != MLC_OK) unpin(wish.range.begin);
    return status;
}

}  // namespace

mlc_status_t register_region(const Registration& wish, mlc_region_t& handle) {
    if (!cache::kMappable.contains(wish.range)) return MLC_ERR_UNSUPPORTED;
    attach_if_driver_arrived();
    {
        const Lock lock(state_lock);
        clear_tombstones(wish.range);  // the memory's last owner may not be back from its free
        if (const mlc_status_t fit = regions.check_fit(wish.range); fit != MLC_OK) return fit;
    }
    const mlc_status_t status = try_to_register(wish, handle);
    if (status != MLC_OK) {
        const Lock lock(state_lock);
        drop_unwatched_records(wish.range);
    }
    announce_expired_regions();
    return status;
}

mlc_status_t deregister_region(mlc_region_t handle) {
    Address pinned = 0;
    {
        const Lock lock(state_lock);
        Region* region = cache::Regions::find(handle);
        if (region == nullptr || region->deregistered) return MLC_ERR_STALE_HANDLE;
        region->deregistered = true;
        if (region->expired) {
            if (!region->ending) cache::Regions::destroy(*region);
            return MLC_OK;
        }
        const Range range = region->range();
        if (region->pinned) pinned = range.begin;
        end_region(*region);
        if (pinned == 0) drop_unwatched_records(range);
    }
    if (pinned != 0) unpin(pinned);
    return MLC_OK;
}

std::optional<mlc_region_info_t> region_info(mlc_region_t handle) {
    const Lock lock(state_lock);
    const Region* region = cache::Regions::find(handle);
    if (region == nullptr) return std::nullopt;
    const Region* parent = region->expired || region->deregistered ? nullptr : region->parent();
    mlc_region_info_t info{.base = pointer_to(region->range().begin),
                           .length = region->range().length(),
                           .parent = parent != nullptr ? parent->handle() : mlc_region_t{},
                           .kind = region->kind(),
                           .expired = region->expired};
    std::ranges::copy(region->name, info.name);
    return info;
}

}  // namespace mlc::cuda
