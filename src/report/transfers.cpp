#include "report/transfers.hpp"

#include <utility>

namespace mlc::report {
namespace {

// Every stack sends shorter messages through the host on purpose, and cuts longer ones into
// fragments that are longer than kSmallCopy.
constexpr std::size_t kLargeMessage = 64 * 1024UL;
constexpr std::size_t kSmallCopy = 4096;

// Staged copies that continue each other, which are taken for the fragments of one message.
struct Run {
    Range range;
    bool is_outgoing = false;
};

struct SiteState {
    SiteTraffic traffic;
    Address last_end = 0;  // of the latest staged copy, on either side
    Address last_other_end = 0;
};

constinit Transfers totals MLC_GUARDED_BY(state_lock);
constinit std::array<SiteState, kMostSites> by_site MLC_GUARDED_BY(state_lock);
constinit std::array<Run, 16> runs MLC_GUARDED_BY(state_lock);
constinit std::size_t runs_begun MLC_GUARDED_BY(state_lock) = 0;

// Exported buffers that were freed. A peer closes its mapping when the address is exported again.
constinit std::array<Range, 256> freed_exports MLC_GUARDED_BY(state_lock);
constinit std::uint64_t freed_export_bytes MLC_GUARDED_BY(state_lock) = 0;
constinit SiteId last_freed_site MLC_GUARDED_BY(state_lock) = 0;

template <class Change>
void change_paths(SiteId site, const Name& region, const Change& change) MLC_REQUIRES(state_lock) {
    change(totals.by_path);
    change(by_site[site].traffic.by_path);
    if (region[0] == '\0') return;
    const auto known = totals.by_region.items();
    const auto found = std::ranges::find(known, region, &RegionTraffic::name);
    RegionTraffic* row = found != known.end() ? &*found : totals.by_region.add({region, {}});
    if (row != nullptr) change(row->by_path);
}

// What was handed over counts as unseen until a copy moves it.
void settle(SitedBuffer& buffer, std::size_t moved, const Name& region) MLC_REQUIRES(state_lock) {
    SitedBuffer::Use& use = buffer.use;
    use.was_copied = true;
    const std::uint64_t bytes = std::min<std::uint64_t>(use.unseen_bytes, moved);
    use.unseen_bytes -= bytes;
    const std::uint64_t left = (use.unseen_bytes + use.last_length - 1) / use.last_length;
    const std::uint64_t messages = use.unseen_messages - std::min(use.unseen_messages, left);
    use.unseen_messages -= messages;
    change_paths(buffer.site, region, [&](Paths& paths) {
        Traffic& unseen = paths[Path::kUnseen];
        unseen.bytes -= std::min(unseen.bytes, bytes);
        unseen.copies -= std::min(unseen.copies, messages);
    });
}

void follow_run(const Copy& copy, SiteTraffic& traffic) MLC_REQUIRES(state_lock) {
    Run* run = std::ranges::find_if(runs, [&](const Run& one) {
        return one.range.end == copy.range.begin && one.is_outgoing == copy.is_outgoing;
    });
    const std::size_t before = run != runs.end() ? run->range.length() : 0;
    if (before < kLargeMessage && copy.range.length() <= kSmallCopy) return;
    if (run == runs.end()) {
        run = &runs[runs_begun++ % runs.size()];
        *run = {copy.range, copy.is_outgoing};
    }
    run->range.end = copy.range.end;
    if (run->range.length() < kLargeMessage) return;

    const bool was_large = before >= kLargeMessage;
    traffic.staged.bytes += was_large ? copy.range.length() : run->range.length();
    ++traffic.staged.copies;
    traffic.staged_messages += was_large ? 0 : 1;
    traffic.longest_staged = std::max(traffic.longest_staged, run->range.length());
    traffic.kind = copy.allocation.kind;
    traffic.origin = copy.allocation.origin;
    traffic.is_unfit = (copy.allocation.capabilities & MLC_CAP_LEGACY_IPC) == 0;
    traffic.is_staged_by_ucx = copy.is_ucx;
}

// A datatype's pieces lie apart in the program's buffer and side by side in the transport's.
// Separate messages have headers between them.
void follow_pieces(const Copy& copy, SiteState& site) {
    const std::size_t length = copy.range.length();
    if (length <= kSmallCopy && copy.other == site.last_other_end &&
        copy.range.begin != site.last_end) {
        site.traffic.pieces.add(length);
    }
    site.last_end = copy.range.end;
    site.last_other_end = copy.other + length;
}

std::uint64_t weight(const SiteTraffic& traffic) {
    return traffic.staged_cost() + traffic.pieces_cost() + traffic.managed_cost();
}

bool goes_before(const SiteTraffic& left, const SiteTraffic& right) {
    return std::pair(weight(left), left.by_path.sum().bytes) >
           std::pair(weight(right), right.by_path.sum().bytes);
}

}  // namespace

void count_copy(const Copy& copy, const Name& region) {
    const Lock lock(state_lock);
    SitedBuffer* const buffer = find_sited_buffer(copy.range.begin);
    const SiteId site = buffer != nullptr ? buffer->site : 0;
    if (buffer != nullptr) settle(*buffer, copy.range.length(), region);
    change_paths(site, region, [&](Paths& paths) { paths[copy.path].add(copy.range.length()); });
    if (copy.path == Path::kIpc) {
        totals.has_used_ipc = true;
    } else {
        follow_run(copy, by_site[site].traffic);
        follow_pieces(copy, by_site[site]);
    }
}

void count_hop(Address address, std::size_t length, Path path, const Name& region) {
    const Lock lock(state_lock);
    const SitedBuffer* const buffer = find_sited_buffer(address);
    change_paths(buffer != nullptr ? buffer->site : 0, region,
                 [&](Paths& paths) { paths[path].add(length); });
}

void count_handed(Range range, const Name& region) {
    const Lock lock(state_lock);
    SitedBuffer* const buffer = find_sited_buffer(range.begin);
    if (buffer == nullptr || buffer->is_transports || is_import(buffer->allocation)) return;
    SitedBuffer::Use& use = buffer->use;
    const std::size_t bytes = range.length() > 1 ? range.length() : 0;
    if (bytes == 0 && (use.was_copied || use.unseen_messages != 0)) return;
    const bool was_counted = use.unseen_bytes == 0 && use.unseen_messages != 0;  // with no length
    const std::uint64_t messages = was_counted ? 0 : 1;
    use.unseen_bytes += bytes;
    use.unseen_messages += messages;
    use.last_length = range.length();
    change_paths(buffer->site, region, [&](Paths& paths) {
        paths[Path::kUnseen].bytes += bytes;
        paths[Path::kUnseen].copies += messages;
    });
    if (buffer->allocation.kind == MLC_KIND_MANAGED && bytes >= kLargeMessage) {
        by_site[buffer->site].traffic.managed.add(bytes);
    }
}

void count_export(Address address, bool is_kept_open) {
    const Lock lock(state_lock);
    totals.has_used_ipc = true;
    SitedBuffer* const buffer = find_sited_buffer(address);
    if (buffer == nullptr || !is_kept_open || std::exchange(buffer->use.was_exported, true)) return;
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
    if (buffer == nullptr || !buffer->use.was_exported || buffer->is_transports) return;
    Range* const place = std::ranges::find(freed_exports, Range{});
    if (place == freed_exports.end()) return;
    *place = buffer->allocation.range;
    freed_export_bytes += place->length();
    last_freed_site = buffer->site;
}

void copy_transfers(Transfers& copy) {
    copy = totals;
    for (std::size_t site = 0; site < by_site.size(); ++site) {
        const SiteTraffic& traffic = by_site[site].traffic;
        if (traffic.by_path.sum().copies == 0) continue;
        SiteTraffic* const row = copy.by_site.make_room(
            [&](const SiteTraffic& other) { return goes_before(traffic, other); });
        if (row == nullptr) continue;
        *row = traffic;
        row->site = static_cast<SiteId>(site);
    }
}

}  // namespace mlc::report
