#include <cstring>

#include "api/lifetime.hpp"
#include "api/sized.hpp"
#include "memlocus.h"
#include "track/registration.hpp"

mlc_status_t mlc_register(void* base, size_t length, const mlc_region_attr_t* attr,
                          mlc_region_t* region) {
    mlc_region_attr_t request{};
    if (attr != nullptr) {
        if (const mlc_status_t status = mlc::api::copy_in(attr, request); status != MLC_OK)
            return status;
    }
    if (region == nullptr || mlc::api::number_in(request.kind) > MLC_KIND_MANAGED ||
        (request.flags & ~uint32_t{MLC_REGION_PIN}) != 0) {
        return MLC_ERR_INVALID_ARGUMENT;
    }
    const mlc::Range range = mlc::Range::at(mlc::address_of(base), length);
    if (base == nullptr) return MLC_ERR_RANGE_NULL;
    if (length == 0) return MLC_ERR_RANGE_EMPTY;
    if (range.empty()) return MLC_ERR_RANGE_WRAPS;

    const char* name = request.name != nullptr ? request.name : "";
    const size_t name_length = strnlen(name, MLC_MAX_REGION_NAME + 1);
    if (name_length > MLC_MAX_REGION_NAME) return MLC_ERR_LIMIT;
    if (!mlc::api::initialized()) return MLC_ERR_NOT_INITIALIZED;
    return mlc::track::register_region(
        {range, {name, name_length}, request.kind, (request.flags & MLC_REGION_PIN) != 0}, *region);
}

mlc_status_t mlc_deregister(mlc_region_t region) { return mlc::track::deregister_region(region); }

mlc_status_t mlc_region_get(mlc_region_t region, mlc_region_info_t* info) {
    if (!mlc::api::is_sized(info)) return MLC_ERR_INVALID_ARGUMENT;
    const auto found = mlc::track::region_info(region);
    if (!found) return MLC_ERR_STALE_HANDLE;
    mlc::api::copy_out(*found, info);
    return MLC_OK;
}
