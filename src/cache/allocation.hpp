#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "memlocus.h"

namespace mlc::cache {

// What is known of one allocation. The default is host memory.
struct Allocation {
    Range range;
    std::uint64_t id = 0;
    void* context = nullptr;
    mlc_kind_t kind = MLC_KIND_HOST;
    mlc_origin_t origin = MLC_ORIGIN_UNKNOWN;
    int device = -1;
    std::uint32_t capabilities = 0;
    void* pool = nullptr;  // only in an answer from the driver; a record does not keep it

    static Allocation from(const mlc_info_t& info) {
        return {Range::at(address_of(info.base), info.length),
                info.id,
                info.context,
                info.kind,
                info.origin,
                info.device,
                info.capabilities};
    }

    bool exists() const { return !range.empty(); }

    // The same, less the promise of a free event.
    Allocation without_promise() const {
        Allocation copy = *this;
        copy.capabilities &= ~MLC_CAP_CACHEABLE;
        return copy;
    }

    // Field by field: a compiler clears or copies a struct this large with a string instruction,
    // which alone takes three times as long as a lookup.
    [[gnu::always_inline]] void describe_in(mlc_info_t& info, Address queried,
                                            mlc_region_t region = {},
                                            Range region_range = {}) const {
        info.kind = kind;
        info.device = device;
        info.base = pointer_to(range.begin);
        info.length = range.length();
        info.id = id;
        info.origin = origin;
        info.capabilities = capabilities;
        info.context = context;
        info.offset = exists() ? queried - range.begin : 0;
        info.region = region;
        info.region_base = pointer_to(region_range.begin);
        info.region_length = region_range.length();
    }

    mlc_info_t to_info(Address queried) const {
        mlc_info_t info{.struct_size = sizeof info};
        describe_in(info, queried);
        return info;
    }
};

}  // namespace mlc::cache
