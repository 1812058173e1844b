#include "track/lookup.hpp"

#include <optional>

#include "cache/records.hpp"
#include "cache/regions.hpp"
#include "cache/territory.hpp"
#include "cuda/attach.hpp"
#include "cuda/driver.hpp"
#include "track/alloc.hpp"
#include "track/mode.hpp"

namespace mlc::cuda {
namespace {

using cache::Allocation;
using cache::records;
using cache::territory;

constinit Isolated<bool> counting;
constinit std::atomic<std::uint64_t> consulted{0};

std::optional<Allocation> from_cache(Address address) {
    if (!cache::kMappable.contains(address)) return std::nullopt;
    const Mode now = mode();
    return cache::read([&]() -> std::optional<Allocation> {
        const cache::Entry entry = records.map().at(address);
        const cache::Region* region = cache::regions.around(Range::at(address, 1));
        if (entry.empty()) {
            const bool vouched = region != nullptr && region->kind() == MLC_KIND_HOST;
            if ((now.trusts_territory() || vouched) && !territory.contains(address))
                return Allocation();
        } else if (entry.label() != 0) {
            // Where records are trusted as a rule, a teardown is the exception, for regions too.
            const bool vouched = region != nullptr && region->kind() == entry.label();
            if (now.trusts_records() ? address < trusted_limit.load() : vouched) {
                return entry.object<cache::Record>().allocation();
            }
        }
        return std::nullopt;
    });
}

// The next address after `address`, which is host memory, at which CUDA memory could begin. Where
// only the driver knows, there is no way to enumerate it, and we settle for the last byte.
Address next_to_probe(Address address, Address last) {
    if (!mode().trusts_territory()) return last;
    return cache::read([&] {
        const Range rest{address + 1, last};
        const auto record = records.map().first_value(rest);
        const Range beyond_this_stretch{territory.first_gap({address, last}), last};
        const Range stretch = territory.first_within(beyond_this_stretch);
        return std::min(record ? record->address : last, stretch.empty() ? last : stretch.begin);
    });
}

bool is_surely_host(Range range) {
    return cache::kMappable.contains(range) && cache::read([&] {
               const cache::Region* region = cache::regions.around(range);
               return (mode().trusts_territory() ||
                       (region != nullptr && region->kind() == MLC_KIND_HOST)) &&
                      !records.map().first_value(range) && territory.first_within(range).empty();
           });
}

}  // namespace

Allocation look_up(Address address) {
    if (const auto cached = from_cache(address)) return *cached;
    attach_if_driver_arrived();
    if (counting.load() && driver() != nullptr) consulted.fetch_add(1, std::memory_order_relaxed);
    return consult(address);
}

void count_consultations() { counting.store(true); }
std::uint64_t consultations() { return consulted.load(std::memory_order_relaxed); }

mlc_info_t with_region(const mlc_info_t& info, Range range) {
    return cache::read([&] {
        mlc_info_t named = info;
        if (const cache::Region* region = cache::regions.around(range)) region->describe_in(named);
        return named;
    });
}

mlc_status_t check_extent(const Allocation& first, Range range) {
    if (first.kind == MLC_KIND_UNKNOWN) return MLC_ERR_DRIVER;
    if (first.exists() ? first.range.contains(range)
                       : range.length() == 1 || is_surely_host(range)) {
        return MLC_OK;
    }
    const Address last = range.end - 1;
    Allocation current = first;
    for (Address address = range.begin; address < last && current.range.end < range.end;) {
        address = current.exists() ? current.range.end : next_to_probe(address, last);
        current = look_up(address);
        if (current.kind == MLC_KIND_UNKNOWN) return MLC_ERR_DRIVER;
        if (current.kind != first.kind) return MLC_ERR_RANGE_MIXED;
    }
    return first.exists() ? MLC_ERR_RANGE_SPANS : MLC_OK;
}

}  // namespace mlc::cuda
