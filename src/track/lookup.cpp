#include "track/lookup.hpp"

#include <sys/mman.h>

#include <bit>
#include <optional>

#include "base/log.hpp"
#include "base/names.hpp"
#include "base/proc_maps.hpp"
#include "cache/regions.hpp"
#include "cache/territory.hpp"
#include "track/alloc.hpp"
#include "track/mode.hpp"
#include "track/record_states.hpp"

namespace mlc::track {
namespace {

using cache::records;
using cache::territory;

constinit Isolated<bool> counting;
constinit std::atomic<std::uint64_t> counted{0};

void count_driver_lookup() {
    if (counting.load()) counted.fetch_add(1, std::memory_order_relaxed);
}

bool is_vouched_for(Range range, mlc_kind_t kind) {
    const cache::Region* region = cache::regions.around(range);
    return region != nullptr && region->kind() == kind && region->vouches();
}

std::optional<Allocation> from_cache(Address address) {
    if (!cache::kMappable.contains(address)) return std::nullopt;
    const Mode now = mode();
    const Range byte = Range::at(address, 1);
    return cache::read([&]() -> std::optional<Allocation> {
        const Record* record = records.at(address);
        if (record == nullptr) {
            const bool trusted = now.trusts_territory() || is_vouched_for(byte, MLC_KIND_HOST);
            if (trusted && !territory.contains(address)) return Allocation();
        } else if (record->is_visible() && !now.bypassed) {
            const Allocation known = record->allocation();
            if (now.trusts_records() || is_vouched_for(byte, known.kind)) return known;
        }
        return std::nullopt;
    });
}

// The promise of a free event holds only until that event.
Allocation as_promised_by(const Record* record, const Allocation& found) MLC_REQUIRES(state_lock) {
    return record != nullptr && owes_free_event(state_of(*record)) ? found
                                                                   : found.without_promise();
}

// Keeps what the driver said if that is safe, and returns it with the promise that can be made.
Allocation keep_answer(const Query& query, Address address, const Allocation& known,
                       const Allocation& found) MLC_EXCLUDES(state_lock) {
    const Lock lock(state_lock);
    const bool still_true = query.is_still_true(found.range);
    // The regions of memory that has gone must not be taken for its successor's.
    Record* old = found.id != known.id ? find_record(address, known.id) : nullptr;
    if (old != nullptr && !is_believed(state_of(*old))) mark_gone(*old, unclaimed());

    if (!found.exists()) return found;
    if (still_true) try_insert(found);
    if (const Record* record = find_record(address, found.id)) return as_promised_by(record, found);

    MLC_TRACE_LOG("lookup of %p: the answer is not kept, as %s", pointer_to(address),
                  still_true ? "it cannot be recorded" : "a free overlapped it");
    // The end of a context announces only what has a record. Pool memory outlives its context.
    return still_true && found.origin == MLC_ORIGIN_POOL ? found : found.without_promise();
}

Allocation lookup_slow(Address address) MLC_EXCLUDES(state_lock) {
    const Allocation known = peek(address);
    // An allocation does not change, so a record with the driver's id is still right. That saves a
    // wait for its free, which may take as long as a kernel does.
    if (known.id != 0 && mode().cache_enabled && backend::id_at(address) == known.id) {
        if (!mode().frees_complete()) return known.without_promise();
        const Lock lock(state_lock);
        return as_promised_by(find_record(address, known.id), known);
    }
    Query query(address);
    const Allocation found = with_known_origin(query.describe(), known);
    if (!mode().frees_complete() || found.kind == MLC_KIND_UNKNOWN ||
        (known.id == 0 && !can_be_recorded(found))) {
        return found.without_promise();
    }
    return keep_answer(query, address, known, found);
}

// The driver cannot list its memory, so where only it knows, a range is probed in steps. It takes
// address space in blocks of the smallest step, and fills each from its start.
constexpr std::size_t kSmallestStep = std::size_t{2} << 20;
constexpr std::size_t kMostProbes = 4096;

// The next address after `address`, which is host memory, at which CUDA memory could begin.
Address next_to_probe(Address address, Address last, std::size_t step) {
    const Address next_step = address + std::min(step - address % step, last - address);
    if (!mode().trusts_territory() || !cache::kMappable.contains(address)) return next_step;
    return cache::read([&] {
        const Address limit = territory.contains(address) ? next_step : last;
        const Record* outdated = records.at(address);
        const auto record = records.map().first_value({address + 1, limit}, outdated);
        const Range stretch =
            territory.first_within({territory.first_gap({address, limit}), limit});
        return std::min(record ? record->address : limit, stretch.empty() ? limit : stretch.begin);
    });
}

bool is_surely_host(Range range) {
    return cache::kMappable.contains(range) && cache::read([&] {
               return (mode().trusts_territory() || is_vouched_for(range, MLC_KIND_HOST)) &&
                      !records.map().first_value(range) && territory.first_within(range).empty();
           });
}

bool has_no_driver() {
    const Mode now = mode();
    return (now.hooks == 0 || now.polls_loader) && !backend::is_present();
}

// For a range that begins with host memory. What else lies in it is not the caller's, and another
// thread may be freeing it, so the driver is asked only for the type.
mlc_status_t probe_host_range(Range range, std::size_t step) {
    const Address last = range.end - 1;
    for (Address address = range.begin; address < last;) {
        address = next_to_probe(address, last, step);
        const std::optional<Allocation> cached = from_cache(address);
        if (!cached) count_driver_lookup();
        const mlc_kind_t kind =
            cached ? cached->kind : backend::describe(address, {.type_only = true}).kind;
        if (kind != MLC_KIND_HOST) {
            return kind == MLC_KIND_UNKNOWN ? MLC_ERR_DRIVER : MLC_ERR_RANGE_MIXED;
        }
    }
    return MLC_OK;
}

// A long range is probed in long steps. Then small ones go through each mapping in it that is not
// ordinary private memory.
mlc_status_t check_host_extent(Range range) {
    if (range.length() == 1 || is_surely_host(range) || has_no_driver()) return MLC_OK;
    const std::size_t step = std::max(kSmallestStep, std::bit_ceil(range.length() / kMostProbes));
    mlc_status_t status = probe_host_range(range, step);
    if (status != MLC_OK || step == kSmallestStep) return status;
    const bool listed = for_each_mapping([&](const Mapping& mapping) {
        const bool is_ordinary = (mapping.protection & PROT_READ) != 0 && !mapping.shared;
        if (status != MLC_OK || is_ordinary || !mapping.range.overlaps(range)) return;
        // From the byte before, as the first is taken to be host memory.
        status = probe_host_range({std::max(mapping.range.begin - 1, range.begin),
                                   std::min(mapping.range.end, range.end)},
                                  kSmallestStep);
    });
    return listed || status != MLC_OK ? status : MLC_ERR_DRIVER;
}

}  // namespace

Allocation look_up(Address address) {
    if (has_no_driver()) return {};
    if (const auto cached = from_cache(address)) return *cached;
    count_driver_lookup();
    const Allocation found = lookup_slow(address);
    MLC_TRACE_LOG("lookup of %p: asked the driver in mode %s, which says %s", pointer_to(address),
                  mode().name(), mlc::name_of(found.kind));
    return found;
}

void count_driver_lookups() { counting.store(true); }
std::uint64_t driver_lookups() { return counted.load(std::memory_order_relaxed); }

mlc_info_t with_region(const mlc_info_t& info, Range range) {
    return cache::read([&] {
        mlc_info_t named = info;
        if (const cache::Region* region = cache::regions.around(range)) region->describe_in(named);
        return named;
    });
}

mlc_status_t check_extent(const Allocation& first, Range range) {
    if (first.kind == MLC_KIND_UNKNOWN) return MLC_ERR_DRIVER;
    if (!first.exists()) return check_host_extent(range);
    if (first.range.contains(range)) return MLC_OK;
    for (Allocation current = first; current.range.end < range.end;) {
        current = look_up(current.range.end);
        if (current.kind == MLC_KIND_UNKNOWN) return MLC_ERR_DRIVER;
        if (current.kind != first.kind) return MLC_ERR_RANGE_MIXED;
    }
    return MLC_ERR_RANGE_SPANS;
}

}  // namespace mlc::track
