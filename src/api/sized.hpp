// Structs that cross the ABI. The caller's struct_size need not be ours.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>

#include "base/range.hpp"
#include "memlocus.h"

namespace mlc::api {

// A size with room for no field, or a huge one, is one that the caller forgot to set.
template <class Struct>
bool is_sized(const Struct* theirs) {
    constexpr std::size_t kMinSize = sizeof(Struct::struct_size) + sizeof(int);
    constexpr std::size_t kMaxSize = 4096;
    return theirs != nullptr && theirs->struct_size >= kMinSize && theirs->struct_size <= kMaxSize;
}

// A C caller can store any number in an enumeration, which C++ may not load as one.
template <class Enumeration>
unsigned number_in(const Enumeration& field) {
    unsigned number = 0;
    static_assert(sizeof number == sizeof field);
    std::memcpy(&number, &field, sizeof number);
    return number;
}

// Writes the fields that the caller has room for, and zeroes those that we do not know.
template <class Struct>
void copy_out(Struct ours, Struct* theirs) {
    ours.struct_size = theirs->struct_size;
    std::memset(static_cast<void*>(theirs), 0, ours.struct_size);
    std::memcpy(static_cast<void*>(theirs), &ours, std::min(ours.struct_size, sizeof ours));
}

// The offsets of an input's fields of eight bytes. The others have four.
template <class Struct>
inline constexpr Range kWideFields{};
template <>
inline constexpr Range kWideFields<mlc_subscription_attr_t>{
    offsetof(mlc_subscription_attr_t, handler), offsetof(mlc_subscription_attr_t, events)};
template <>
inline constexpr Range kWideFields<mlc_region_attr_t>{offsetof(mlc_region_attr_t, name),
                                                      offsetof(mlc_region_attr_t, kind)};
template <>
inline constexpr Range kWideFields<mlc_pool_attr_t>{offsetof(mlc_pool_attr_t, limit),
                                                    sizeof(mlc_pool_attr_t)};

// Fields that the caller lacks take their defaults. One that we lack must be at its default. Half
// a field is refused, or half a pointer would be followed.
template <class Struct>
mlc_status_t copy_in(const Struct* theirs, Struct& ours) {
    if (!is_sized(theirs)) return MLC_ERR_INVALID_ARGUMENT;
    const std::span bytes(reinterpret_cast<const char*>(theirs), theirs->struct_size);
    const std::size_t known = std::min(bytes.size(), sizeof ours);
    if (known % (kWideFields<Struct>.contains(known) ? 8 : 4) != 0) return MLC_ERR_INVALID_ARGUMENT;
    if (std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; })) {
        return MLC_ERR_UNSUPPORTED;
    }
    ours = {};
    std::memcpy(&ours, theirs, known);
    return MLC_OK;
}

}  // namespace mlc::api
