#pragma once

#include <cstddef>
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

    // Writes the fields in the first `size` bytes of `info`, which is a whole number of words.
    // Field by field: a compiler clears or copies a struct this large with a string instruction,
    // which alone takes three times as long as a lookup.
    [[gnu::always_inline]] void describe_in(mlc_info_t& info, Address queried,
                                            std::size_t size = sizeof(mlc_info_t),
                                            mlc_region_t region = {},
                                            Range region_range = {}) const {
        info.kind = kind;
        info.device = device;
        if (size <= offsetof(mlc_info_t, base)) return;
        info.base = pointer_to(range.begin);
        if (size <= offsetof(mlc_info_t, length)) return;
        info.length = range.length();
        if (size <= offsetof(mlc_info_t, id)) return;
        info.id = id;
        if (size <= offsetof(mlc_info_t, origin)) return;
        info.origin = origin;
        info.capabilities = capabilities;
        if (size <= offsetof(mlc_info_t, context)) return;
        info.context = context;
        if (size <= offsetof(mlc_info_t, offset)) return;
        info.offset = exists() ? queried - range.begin : 0;
        if (size <= offsetof(mlc_info_t, region)) return;
        info.region = region;
        if (size <= offsetof(mlc_info_t, region_base)) return;
        info.region_base = pointer_to(region_range.begin);
        if (size <= offsetof(mlc_info_t, region_length)) return;
        info.region_length = region_range.length();
    }

    mlc_info_t to_info(Address queried) const {
        mlc_info_t info{.struct_size = sizeof info};
        describe_in(info, queried);
        return info;
    }
};

}  // namespace mlc::cache
