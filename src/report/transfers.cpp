#include "report/transfers.hpp"

#include <utility>

#include "report/allocations.hpp"

namespace mlc::report {
namespace {

struct Tally {
    Paths by_path;   // its `unseen` is all that transports were handed
    Traffic copied;  // by them

    // What they were handed and did not copy was moved by a peer, a network card or the CPU.
    Paths settled(const Traffic& direct) const {
        const auto less = [](std::uint64_t from, std::uint64_t part) {
            return from - std::min(from, part);
        };
        Paths paths = by_path;
        Traffic& unseen = paths[Path::kUnseen];
        unseen.add(direct);
        const std::uint64_t bytes = less(unseen.bytes, copied.bytes);
        const std::uint64_t each = unseen.bytes / std::max<std::uint64_t>(unseen.copies, 1);
        unseen = {bytes, bytes != 0 ? (bytes + each - 1) / each : 0,
                  std::min(bytes, less(unseen.sent_bytes, copied.sent_bytes))};
        return paths;
    }
};

constinit Transfers totals MLC_GUARDED_BY(state_lock);  // without its paths
constinit std::array<Tally, kMostSites> by_site MLC_GUARDED_BY(state_lock);
constinit std::array<Tally, 65> by_region MLC_GUARDED_BY(state_lock);

// Exported buffers that were freed. A peer closes its mapping when the address is exported again.
constinit std::array<Range, 256> freed_exports MLC_GUARDED_BY(state_lock);
constinit std::uint64_t freed_export_bytes MLC_GUARDED_BY(state_lock) = 0;
constinit SiteId last_freed_site MLC_GUARDED_BY(state_lock) = 0;

void count(const Copy& copy, const Name& region) MLC_REQUIRES(state_lock) {
    const Source source = source_of(copy.range.begin, region);
    const Traffic traffic{copy.range.length(), 1, copy.is_outgoing ? copy.range.length() : 0};
    for (Tally* tally : {&by_site[source.site], &by_region[source.region]}) {
        tally->by_path[copy.path].add(traffic);
        if (!copy.is_routings && copy.path != Path::kUnseen) tally->copied.add(traffic);
    }
}

template <class Predicate>
Traffic sent_directly(const Calls& calls, const Predicate& is_from) {
    Traffic sum;
    for (const BufferRow& row : calls.buffers.items()) {
        if (is_from(row.source) && row.is_on_gpu() &&
            calls.choice_of(row).way == route::Way::kDirect)
            sum.add({row.bytes(), row.count, row.sent});
    }
    return sum;
}

}  // namespace

Source source_of(Address address, const Name& region) {
    const SitedBuffer* const buffer = find_sited_buffer(address);
    Source source{buffer != nullptr ? buffer->site : SiteId{}};
    if (region[0] == '\0') return source;
    const auto known = totals.by_region.items();
    const auto found = std::ranges::find(known, region, &RegionTraffic::name);
    if (found != known.end() || totals.by_region.add({region, {}}) != nullptr)
        source.region = found - known.begin() + 1;
    return source;
}

void count_copy(const Copy& copy, const Name& region) {
    const Lock lock(state_lock);
    count(copy, region);
}

void count_staged(std::size_t length, bool is_ucx) {
    const Lock lock(state_lock);
    totals.staged_bytes += length;
    totals.is_staged_by_ucx = is_ucx;
}

void count_handed(Range range, const Name& region) {
    const Lock lock(state_lock);
    const SitedBuffer* const buffer = find_sited_buffer(range.begin);
    if (buffer != nullptr && !buffer->is_transports && !is_import(buffer->allocation))
        count({Path::kUnseen, range, true}, region);
}

void count_export(Address address) {
    const Lock lock(state_lock);
    SitedBuffer* const buffer = find_sited_buffer(address);
    if (buffer == nullptr || std::exchange(buffer->was_exported, true)) return;
    for (Range& freed : freed_exports) {
        if (freed.overlaps(buffer->allocation.range)) {
            freed_export_bytes -= std::exchange(freed, {}).length();
        }
    }
    // Judged here, because what is freed after the last export is a job that is ending.
    if (freed_export_bytes <= totals.held_bytes) return;
    totals.held_bytes = freed_export_bytes;
    totals.held_site = last_freed_site;
}

void count_free(Address base) {
    const Lock lock(state_lock);
    const SitedBuffer* const buffer = find_sited_buffer(base);
    if (buffer == nullptr || !buffer->was_exported || buffer->is_transports) return;
    Range* const place = std::ranges::find(freed_exports, Range{});
    if (place == freed_exports.end()) return;
    *place = buffer->allocation.range;
    freed_export_bytes += place->length();
    last_freed_site = buffer->site;
}

void note_failure_to_pin() {
    const Lock lock(state_lock);
    totals.has_failed_to_pin = true;
}

void copy_transfers(const Calls& calls, Transfers& copy) {
    copy = totals;
    for (std::size_t site = 0; site < by_site.size(); ++site) {
        if (site != 0 && site_of(site).empty()) continue;
        const Paths paths =
            by_site[site].settled(sent_directly(calls, [&](Source it) { return it.site == site; }));
        if (paths.sum().copies == 0) continue;
        for (std::size_t path = 0; path < kPathNames.size(); ++path)
            copy.by_path.each[path].add(paths.each[path]);
        SiteTraffic* const row = copy.by_site.make_room([&](const SiteTraffic& other) {
            return paths.sum().bytes > other.by_path.sum().bytes;
        });
        if (row != nullptr) *row = {static_cast<SiteId>(site), paths};
    }
    for (std::size_t region = 1; RegionTraffic & row : copy.by_region.items()) {
        row.by_path = by_region[region].settled(
            sent_directly(calls, [&](Source it) { return it.region == region; }));
        ++region;
    }
}

}  // namespace mlc::report
