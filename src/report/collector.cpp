#include "report/collector.hpp"

#include <atomic>
#include <cstdlib>
#include <ctime>
#include <string_view>

#include "base/assert.hpp"
#include "base/clock.hpp"
#include "cache/address_set.hpp"
#include "cache/records.hpp"
#include "cache/regions.hpp"
#include "report/allocations.hpp"
#include "report/calls.hpp"
#include "report/copies.hpp"
#include "report/diagnosis.hpp"
#include "report/process_info.hpp"
#include "report/span.hpp"
#include "report/transfers.hpp"
#include "route/route.hpp"
#include "track/lookup.hpp"
#include "track/record.hpp"
#include "track/registration.hpp"
#include "track/replay.hpp"

namespace mlc::report {
namespace {

using cache::Allocation;

constinit std::atomic<bool> collecting{false};
constinit std::atomic<bool> exiting{false};
constinit std::atomic<stack::Status> routing{stack::Status::kAbsent};
constinit std::uint64_t start_time = 0;
constinit ReportData data MLC_GUARDED_BY(state_lock);

// These hold allocation ids. Memory older than the hooks raises a free event but no alloc event.
constinit cache::AddressSet live_ids MLC_GUARDED_BY(state_lock);
constinit cache::AddressSet reported_transfers MLC_GUARDED_BY(state_lock);
constinit cache::AddressSet own_ids MLC_GUARDED_BY(state_lock);

Name name_from(std::string_view text) {
    Name name{};
    std::copy_n(text.begin(), std::min(text.size(), name.size() - 1), name.begin());
    return name;
}

Name name_of(mlc_region_t region) {
    const auto info = track::region_info(region);
    return name_from(info ? info->name : "");
}

Usage& usage_of(const Name& name) MLC_REQUIRES(state_lock) {
    const auto known = data.by_region_name.items();
    const auto found = std::ranges::find(known, name, &NamedUsage::name);
    NamedUsage* row = found != known.end() ? &*found : data.by_region_name.add({name, {}});
    return row != nullptr ? row->usage : data.other_regions;
}

// A variable lasts as long as its module, and nobody is expected to free it. An import is
// another process's memory.
bool can_leak(const Allocation& allocation) MLC_REQUIRES(state_lock) {
    return allocation.origin != MLC_ORIGIN_VARIABLE && !is_import(allocation) &&
           !own_ids.covers(allocation.id);
}

// Memory that ends with its context while the process exits counts as not freed. Our exit handler
// runs before the CUDA runtime's: handlers run newest first, and the runtime has added its own
// before its first allocation.
void watch_for_exit() {
    static constinit std::atomic<bool> watching{false};
    if (!watching.exchange(true)) std::atexit([] { exiting = true; });
}

void count_allocation(const mlc_event_t& event) {
    const mlc_info_t& info = *event.info;
    if (event.type == MLC_EVENT_FREE) count_free(address_of(event.base));
    note_allocation(event);
    watch_for_exit();
    const Lock lock(state_lock);
    MLC_ASSERT(info.kind < data.by_kind.size() && info.origin < data.by_origin.size());
    const Allocation allocation = Allocation::from(info);
    if (event.type == MLC_EVENT_ALLOC) {
        if (!live_ids.insert(info.id)) return;
        if (!is_import(allocation)) data.by_kind[info.kind].add(info.length);
        data.by_origin[info.origin].add(info.length);
        return;
    }
    reported_transfers.erase(info.id);
    if (exiting && (event.flags & MLC_EVENT_FLAG_LATE) != 0) {
        if (can_leak(allocation)) data.not_freed.add({allocation});
    } else if (live_ids.erase(info.id) != 0) {
        // A hook may have named its origin since it was replayed without one.
        const bool as_counted = data.by_origin[info.origin].live_bytes >= info.length;
        if (!as_counted || !is_import(allocation)) data.by_kind[info.kind].remove(info.length);
        data.by_origin[as_counted ? info.origin : MLC_ORIGIN_UNKNOWN].remove(info.length);
    }
}

std::uint64_t microseconds_now() { return nanoseconds_now() / 1000; }

void sample_memory(ReportData& into) {
    into.memory_over_time.add(microseconds_now() - start_time,
                              into.by_kind[MLC_KIND_DEVICE].live_bytes);
}

void count_region(const mlc_event_t& event) {
    const Name name = name_of(event.info->region);
    const Lock lock(state_lock);
    if (event.type == MLC_EVENT_REGION_BEGIN) {
        usage_of(name).add(event.length);
    } else {
        usage_of(name).remove(event.length);
    }
}

void count(const mlc_event_t* event, void* /*arg*/) {
    if (event->type == MLC_EVENT_ALLOC || event->type == MLC_EVENT_FREE) {
        count_allocation(*event);
        if (event->info->kind != MLC_KIND_DEVICE) return;
        const Lock lock(state_lock);
        sample_memory(data);
    } else {
        count_region(*event);
    }
}

// Why the buffer can take none of the zero-copy `paths` within a node; MLC_REFUSAL_NONE if it can.
mlc_refusal_t zero_copy_refusal(const route::Buffer& buffer, std::uint32_t paths) {
    const mlc_route_t route = route::plan(buffer, {.locality = MLC_PEER_THIS_NODE});
    mlc_refusal_t first = MLC_REFUSAL_NONE;
    for (const mlc_path_t path : {MLC_PATH_LEGACY_IPC, MLC_PATH_HANDLE}) {
        if ((paths & 1U << path) == 0) continue;
        if (route.refusals[path] == MLC_REFUSAL_NONE) return MLC_REFUSAL_NONE;
        if (first == MLC_REFUSAL_NONE) first = route.refusals[path];
    }
    return first;
}

void record(const Adapter& adapter) {
    const Lock lock(state_lock);
    const auto known = data.adapters.items();
    if (const auto old = std::ranges::find(known, adapter.name, &Adapter::name);
        old != known.end()) {
        *old = adapter;
    } else {
        data.adapters.add(adapter);
    }
}

}  // namespace

mlc_status_t start_collecting() {
    if (collecting.exchange(true)) return MLC_OK;
    track::count_driver_lookups();
    start_sites();
    ProcessInfo::current();  // whose time starts now
    start_time = microseconds_now();
    if (track::subscribe(
            {.handler = count, .events = kLifetimeEvents, .flags = MLC_SUBSCRIBE_REPLAY})) {
        if (const std::optional<Text> refusal = watch_copies()) {
            const Lock lock(state_lock);
            data.why_unwatched = *refusal;
        }
        is_watching.store(true);
        return MLC_OK;
    }
    collecting = false;
    return MLC_ERR_LIMIT;
}

bool is_collecting() { return collecting.load(std::memory_order_relaxed); }

void record_adapter(const char* name, stack::Status status, const Text& detail) {
    const Adapter adapter{name_from(name), status, detail};
    if (name == kRouting) routing = status;
    if (adapter.is_in_effect()) tell_launched_process();
    record(adapter);
}

stack::Status routing_status() { return routing; }

void record_hop(Address first, std::size_t length, Path path, bool is_outgoing) {
    count_copy({path, Range::at(first, length), is_outgoing, true},
               region_name_at(Range::at(first, 1)));
}

void add_finding(const Finding& finding) {
    const Lock lock(state_lock);
    data.add_finding(finding);
}

Name region_name_at(Range range) {
    if (!cache::regions.may_be_near(range.begin)) return {};
    const mlc_region_t region = track::with_region({}, range).region;
    return region.value != 0 ? name_of(region) : Name{};
}

void record_transfer(Range range, std::uint32_t paths) {
    const Allocation first = track::look_up(range.begin);
    if (first.kind != MLC_KIND_DEVICE && first.kind != MLC_KIND_MANAGED) return;
    const Name region = region_name_at(range);
    // An MPI call counts its buffers itself. Some adapters know no length but 1.
    if (!TimedCall::is_open() && range.length() > 1) count_handed(range, region);
    const mlc_refusal_t refusal = zero_copy_refusal({first, range}, paths);
    if (refusal == MLC_REFUSAL_NONE) return;
    const Lock lock(state_lock);
    const SitedBuffer* const sited = find_sited_buffer(range.begin);
    if (sited != nullptr && sited->is_transports) return;
    const Buffer buffer{first, region, refusal, sited != nullptr ? sited->site : SiteId{}};
    const bool seen_before = reported_transfers.erase(first.id) != 0;
    if (reported_transfers.insert(first.id) && !seen_before) data.not_zero_copy.add(buffer);
}

bool has_anything_to_report() {
    const Lock lock(state_lock);
    return std::ranges::any_of(data.by_kind, [](const Usage& usage) { return usage.made != 0; }) ||
           !data.by_region_name.items().empty() ||
           std::ranges::any_of(data.adapters.items(), &Adapter::is_in_effect);
}

void copy_data(Report& copy) {
    const Lock lock(state_lock);
    static_cast<ReportData&>(copy) = data;
    copy.driver_lookups = track::driver_lookups();
    cache::records.for_each(cache::kMappable, [&](cache::Record& record) MLC_REQUIRES(state_lock) {
        const Allocation allocation = record.allocation();
        if (track::owes_free_event(track::state_of(record)) && can_leak(allocation))
            copy.not_freed.add({allocation});
    });
    sample_memory(copy);
    copy_calls(copy.calls);
    copy_transfers(copy.calls, copy.transfers);
    const auto sites = copy.transfers.by_site.items();
    std::ranges::sort(copy.not_zero_copy.largest.items(), {}, [&](const Buffer& buffer) {
        return std::ranges::find(sites, buffer.site, &SiteTraffic::site) - sites.begin();
    });
    diagnose(copy);
}

void note_own_memory(Address base) {
    const std::uint64_t id = track::look_up(base).id;
    const Lock lock(state_lock);
    if (id != 0) (void)own_ids.insert(id);
    if (SitedBuffer* const buffer = find_sited_buffer(base)) buffer->is_transports = true;
}

}  // namespace mlc::report
