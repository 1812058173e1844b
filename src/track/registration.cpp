#include "track/registration.hpp"

#include <sys/mman.h>

#include "base/log.hpp"
#include "base/proc_maps.hpp"
#include "track/alloc.hpp"
#include "track/finish_call.hpp"
#include "track/lookup.hpp"
#include "track/mode.hpp"
#include "track/pinning.hpp"
#include "track/record_states.hpp"
#include "track/region_events.hpp"

namespace mlc::track {
namespace {

using cache::records;
using cache::Region;
using cache::regions;

// What a region is made of.
struct Backing {
    mlc_kind_t kind = MLC_KIND_UNKNOWN;
    bool vouches = true;
};

// A block in a registered pool is of the pool's kind, and needs no question.
std::optional<Backing> backing_of_pool_around(Range range) {
    return cache::read([&]() -> std::optional<Backing> {
        const Region* pool = regions.around(range);
        if (pool == nullptr || !pool->vouches()) return std::nullopt;
        return Backing{pool->kind()};
    });
}

// Address space that is only reserved, or not mapped at all, reads as host memory too. But the
// driver may put device memory there later.
bool is_mapped_readable(Range range) {
    Address covered = range.begin;
    return for_each_mapping([&](const Mapping& mapping) {
               if ((mapping.protection & PROT_READ) != 0 && mapping.range.contains(covered)) {
                   covered = mapping.range.end;
               }
           }) &&
           covered >= range.end;
}

// Finds the one kind of a range, and leaves a true record for each allocation in it.
mlc_status_t survey(Range range, Backing& backing) {
    const std::optional<Backing> pool = backing_of_pool_around(range);
    if (pool && pool->kind != MLC_KIND_HOST) {
        backing = *pool;
        return MLC_OK;
    }
    Allocation current = insert_for_region(range.begin);
    backing.kind = current.kind;
    if (!current.exists()) {
        // Where the territory is trusted, it answers for host memory, and no region has to.
        backing.vouches = pool || (!mode().trusts_territory() && backend::is_present() &&
                                   is_mapped_readable(range));
        return check_extent(current, range);
    }
    while (current.range.end < range.end) {
        current = insert_for_region(current.range.end);
        if (current.kind == MLC_KIND_UNKNOWN) return MLC_ERR_DRIVER;
        if (current.kind != backing.kind) return MLC_ERR_RANGE_MIXED;
    }
    return MLC_OK;
}

// The memory's last owner may not be back from its free. Its regions must not be in the new one's
// way.
void expire_regions_of_freed_memory(Range range) MLC_EXCLUDES(state_lock) {
    for (Range rest = range;;) {
        Allocation doubtful;
        {
            const Lock lock(state_lock);
            const Record* record = records.first_within(rest);
            if (record == nullptr) return;
            rest.begin = record->range().end;
            if (is_believed(state_of(*record))) continue;
            doubtful = record->allocation();
        }
        if (backend::id_at(doubtful.range.begin) == doubtful.id) continue;
        const Lock lock(state_lock);
        if (Record* gone = find_record(doubtful.range.begin, doubtful.id)) {
            mark_gone(*gone, unclaimed());
        }
    }
}

bool is_watched(const Allocation& recorded) {
    if (mode().frees_complete()) return can_be_recorded(recorded);
    return mode().hooks != 0 && recorded.origin != MLC_ORIGIN_GRAPH;
}

// Records whose end no hook would see must not outlast the last region that vouched for them. One
// that we pinned stays for the thread that is about to unpin it.
void remove_unwatched_records(Range range) MLC_EXCLUDES(state_lock) {
    const Lock lock(state_lock);
    records.for_each(range, [](Record& record) MLC_REQUIRES(state_lock) {
        if (!is_watched(record.allocation()) && may_be_live(state_of(record)) &&
            !tracking(record).pinned_by_us && !regions.map().first_value(record.range())) {
            set_state(record, State::kRemoved);
        }
    });
}

mlc_status_t link(const Registration& request, const Backing& backing, mlc_region_t& handle) {
    PendingEvent event;
    {
        const Lock lock(state_lock);
        Region* region = nullptr;
        const mlc_status_t status =
            regions.insert(request.range, backing.kind, request.name, region);
        if (status != MLC_OK) return status;
        MLC_TRACE_LOG("region %p+%zu: registered", pointer_to(request.range.begin),
                      request.range.length());
        region->wants_pin = request.pin;
        if (backing.vouches) region->vouch();
        handle = region->handle();
        prepare_region_begin(*region, event::audience_for(MLC_EVENT_REGION_BEGIN), 0, event);
    }
    event.raise();
    return MLC_OK;
}

mlc_status_t try_to_register(const Registration& request, mlc_region_t& handle) {
    std::optional<PinTurn> turn;
    if (request.pin) turn.emplace(request.range);
    Backing backing;
    if (const mlc_status_t status = survey(request.range, backing); status != MLC_OK) return status;

    const auto is_host = [](mlc_kind_t kind) {
        return kind == MLC_KIND_HOST || kind == MLC_KIND_PINNED;
    };
    const mlc_kind_t stated = request.kind != MLC_KIND_UNKNOWN ? request.kind : backing.kind;
    if (request.pin ? !is_host(backing.kind) || !is_host(stated) : stated != backing.kind) {
        return MLC_ERR_WRONG_KIND;
    }
    if (request.pin && backing.kind == MLC_KIND_HOST) {
        if (const mlc_status_t status = pin(request.range); status != MLC_OK) return status;
        backing = {MLC_KIND_PINNED};
    }
    return link(request, backing, handle);
}

}  // namespace

mlc_status_t register_region(const Registration& request, mlc_region_t& handle) {
    if (!cache::kMappable.contains(request.range)) return MLC_ERR_UNSUPPORTED;
    backend::is_present();
    expire_regions_of_freed_memory(request.range);
    {
        const Lock lock(state_lock);
        if (const mlc_status_t fit = regions.check_fit(request.range); fit != MLC_OK) return fit;
    }
    const mlc_status_t status = try_to_register(request, handle);
    if (status != MLC_OK) {
        if (request.pin) release_pins(request.range);
        remove_unwatched_records(request.range);
    }
    flush_pending_events();
    return status;
}

mlc_status_t deregister_region(mlc_region_t handle) {
    Region* to_announce = nullptr;
    Range range;
    bool wanted_pin = false;
    {
        const Lock lock(state_lock);
        Region* region = cache::Regions::find(handle);
        if (region == nullptr || region->deregistered) return MLC_ERR_STALE_HANDLE;
        region->deregistered = true;
        range = region->range();
        wanted_pin = region->wants_pin;
        MLC_TRACE_LOG("region %p+%zu: deregistered", pointer_to(range.begin), range.length());
        if (!region->expired) {
            unlink_region(*region);
            to_announce = region;
        } else if (!region->ending) {
            cache::Regions::destroy(*region);
        }
    }
    if (to_announce != nullptr) announce_region_end(*to_announce);
    std::optional<PinTurn> turn;  // another thread's new pin has a record before it has a region
    if (wanted_pin) {
        release_pins(range);
        turn.emplace(range);
    }
    remove_unwatched_records(range);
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

}  // namespace mlc::track
