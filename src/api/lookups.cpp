#include <cstdint>

#include "api/sized.hpp"
#include "cuda/lookup.hpp"
#include "memlocus.h"

namespace {

using mlc::Address;
using mlc::cache::Allocation;

// Out of line, so that the usual cases need no stack frame.
[[gnu::noinline]] mlc_kind_t general_kind(Address address) {
    return mlc::cuda::look_up(address).kind;
}

[[gnu::noinline]] mlc_status_t general_query(Address address, size_t length, mlc_info_t* info) {
    if (!mlc::api::is_sized(info)) return MLC_ERR_INVALID_ARGUMENT;
    const mlc::Range range = mlc::Range::at(address, std::max<size_t>(length, 1));
    if (range.empty()) return MLC_ERR_RANGE_WRAPS;

    Allocation first = mlc::cuda::look_up(address);
    const mlc_status_t status = mlc::cuda::check_extent(first, range);
    if (status != MLC_OK && status != MLC_ERR_RANGE_SPANS) first.kind = MLC_KIND_UNKNOWN;
    mlc::api::copy_out(first.to_info(), info);
    return status;
}

}  // namespace

mlc_kind_t mlc_kind(const void* ptr) {
    const mlc_kind_t kind = mlc::cuda::try_kind(mlc::address_of(ptr));
    return kind != MLC_KIND_UNKNOWN ? kind : general_kind(mlc::address_of(ptr));
}

mlc_status_t mlc_query(const void* ptr, size_t length, mlc_info_t* info) {
    const Address address = mlc::address_of(ptr);
    const Address last = address + length - (length != 0 ? 1 : 0);
    Allocation found;
    if (info != nullptr && info->struct_size == sizeof *info && last >= address &&
        mlc::cuda::try_query(address, last, found)) [[likely]] {
        *info = found.to_info();
        return MLC_OK;
    }
    return general_query(address, length, info);
}
