#include <cstdint>

#include "api/sized.hpp"
#include "cache/glance.hpp"
#include "memlocus.h"
#include "track/lookup.hpp"
#include "track/mode.hpp"

namespace {

using mlc::Address;
using mlc::cache::Allocation;
using mlc::cache::Glance;
using mlc::cache::Record;
using mlc::cache::records;
using mlc::cache::regions;
using mlc::cache::territory;
using mlc::track::trusted_limit;

// Out of line, so that the usual cases need no stack frame.
[[gnu::noinline, gnu::cold]] mlc_kind_t general_kind(Address address) {
    return mlc::track::look_up(address).kind;
}

[[gnu::noinline]] mlc_status_t general_query(Address address, size_t length, mlc_info_t* info) {
    if (!mlc::api::is_sized(info)) return MLC_ERR_INVALID_ARGUMENT;
    const mlc::Range range = mlc::Range::at(address, std::max<size_t>(length, 1));
    if (range.empty()) return MLC_ERR_RANGE_WRAPS;

    Allocation first = mlc::track::look_up(address);
    const mlc_status_t status = mlc::track::check_extent(first, range);
    if (status != MLC_OK && status != MLC_ERR_RANGE_SPANS) first.kind = MLC_KIND_UNKNOWN;
    mlc::api::copy_out(mlc::track::with_region(first.to_info(address), range), info);
    return status;
}

}  // namespace

mlc_kind_t mlc_kind(const void* ptr) {
    const Address address = mlc::address_of(ptr);
    if (address >= trusted_limit.load()) [[unlikely]]
        return general_kind(address);
    if (Glance::is_far_from(address, records, territory)) return MLC_KIND_HOST;
    const Glance glance(records, address);
    const unsigned kind =
        glance.finds_nothing(territory, address) ? unsigned{MLC_KIND_HOST} : glance.label();
    if (kind == 0 || !glance.valid()) [[unlikely]]
        return general_kind(address);
    return static_cast<mlc_kind_t>(kind);
}

mlc_status_t mlc_query(const void* ptr, size_t length, mlc_info_t* info) {
    const Address address = mlc::address_of(ptr);
    const Address last = address + length - 1;
    if (info != nullptr && info->struct_size == sizeof *info && last >= address &&
        last < trusted_limit.load()) [[likely]] {
        if (Glance::is_far_from(address, records, territory, regions) &&
            (address ^ last) >> mlc::cache::kRootShift == 0) {
            Allocation().describe_in(*info, address);
            return MLC_OK;
        }
        const Glance glance(records, address);
        if (!glance.finds_none(regions)) [[unlikely]] {
            return general_query(address, length, info);
        }
        if (glance.finds_nothing(territory, last)) {
            if (glance.valid()) [[likely]] {
                Allocation().describe_in(*info, address);
                return MLC_OK;
            }
        } else if (const Record* record = glance.candidate()) [[likely]] {
            const Allocation found = record->allocation();
            if (found.range.begin <= address && last < found.range.end && glance.valid())
                [[likely]] {
                found.describe_in(*info, address);
                return MLC_OK;
            }
        }
    }
    return general_query(address, length, info);
}
