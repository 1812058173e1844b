// Each lookup tries the host map and the kind table or the record, and then the general path,
// which is right for every address in every mode. The later steps are out of line, so that the
// usual cases need no stack frame.
#define MLC_NO_INLINE

#include <cstddef>
#include <cstdint>

#include "api/sized.hpp"
#include "cache/fast_path.hpp"
#include "cache/records.hpp"
#include "cache/regions.hpp"
#include "memlocus.h"
#include "track/lookup.hpp"

namespace {

using mlc::Address;
using mlc::Range;
using mlc::cache::Allocation;
using mlc::cache::host_map;
using mlc::cache::kind_table;
using mlc::cache::Reading;
using mlc::cache::Record;
using mlc::cache::records;
using mlc::cache::Region;
using mlc::cache::regions;

// Empty if it wraps.
Range queried_range(Address address, size_t length) {
    return Range::at(address, std::max<size_t>(length, 1));
}

[[gnu::noinline, gnu::cold]] mlc_kind_t general_kind(Address address) {
    return host_map.is_host(address, 1) ? MLC_KIND_HOST : mlc::track::look_up(address).kind;
}

[[gnu::noinline]] int general_is_host(Address address, size_t length) {
    if (host_map.is_host(address, length)) return 1;
    const Range range = queried_range(address, length);
    if (range.empty()) return 0;
    const Allocation first = mlc::track::look_up(address);
    return first.kind == MLC_KIND_HOST && mlc::track::check_extent(first, range) == MLC_OK ? 1 : 0;
}

[[gnu::noinline]] mlc_status_t general_query(Address address, size_t length, mlc_info_t* info) {
    if (!mlc::api::is_sized(info)) return MLC_ERR_INVALID_ARGUMENT;
    const Range range = queried_range(address, length);
    if (range.empty()) return MLC_ERR_RANGE_WRAPS;

    Allocation first = mlc::track::look_up(address);
    const mlc_status_t status = mlc::track::check_extent(first, range);
    if (status != MLC_OK && status != MLC_ERR_RANGE_SPANS) first.kind = MLC_KIND_UNKNOWN;
    mlc::api::copy_out(mlc::track::with_region(first.to_info(address), range), info);
    return status;
}

// Within a Reading. Finds the trusted, visible record that holds the whole range. False says
// nothing.
[[gnu::always_inline]] inline bool find_trusted(Address address, size_t length, Allocation& found) {
    if (!mlc::cache::trusts_record_at(address)) [[unlikely]]
        return false;
    const Record* record = records.near(address);
    if (record == nullptr) [[unlikely]]
        return false;
    const Range range = record->visible_range();
    if (address < range.begin || address >= range.end || length > range.end - address) [[unlikely]]
        return false;
    found = record->allocation(range);
    return true;
}

// For a host range of any length, and an address near a region.
[[gnu::noinline]] mlc_status_t unusual_query(Address address, size_t length, mlc_info_t* info) {
    const Reading reading;
    Allocation found;
    if (!find_trusted(address, length, found) && !host_map.is_host(address, length)) {
        return general_query(address, length, info);
    }
    mlc_region_t handle{};
    Range where;
    if (regions.may_be_near(address)) {
        if (const Region* region = regions.around(queried_range(address, length))) {
            handle = region->handle();
            where = region->range();
        }
    }
    if (!reading.valid()) [[unlikely]]
        return general_query(address, length, info);
    found.describe_in(*info, address, handle, where);
    return MLC_OK;
}

}  // namespace

// The library itself never reads this. So it does not matter that a program may hold a copy of it
// (a copy relocation), or that another copy of the library may define it first.
constinit const void* const mlc_host_map_v1 = &host_map;

mlc_kind_t mlc_kind(const void* ptr) {
    const Address address = mlc::address_of(ptr);
    if (host_map.is_host_block(address, 1)) return MLC_KIND_HOST;
    const mlc_kind_t kind = kind_table.kind_at(address);
    return kind != MLC_KIND_UNKNOWN ? kind : general_kind(address);
}

int mlc_is_host(const void* ptr, size_t length) {
    const Address address = mlc::address_of(ptr);
    if (host_map.is_host_block(address, length)) return 1;
    return kind_table.kind_at(address) != MLC_KIND_UNKNOWN ? 0 : general_is_host(address, length);
}

mlc_status_t mlc_query(const void* ptr, size_t length, mlc_info_t* info) {
    const Address address = mlc::address_of(ptr);
    if (info == nullptr || info->struct_size != sizeof *info) [[unlikely]]
        return general_query(address, length, info);
    if (!regions.may_be_near(address)) [[likely]] {
        if (host_map.is_host_block(address, length)) {
            Allocation().describe_in(*info, address);
            return MLC_OK;
        }
        // Filling in before the check saves registers. The range does not wrap, so if the check
        // fails, every field is written again.
        const Reading reading;
        if (Allocation found; find_trusted(address, length, found)) [[likely]] {
            found.describe_in(*info, address);
            if (reading.valid()) [[likely]]
                return MLC_OK;
        }
    }
    return unusual_query(address, length, info);
}
