// Structs that cross the ABI. The caller's may be from an older header, or from a newer one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>

#include "api/struct_sizes.hpp"
#include "memlocus.h"

namespace mlc::api {

// No release has a struct that ends inside a field, and half a pointer would be followed. A size
// with room for no field, or a huge one, is one that the caller forgot to set.
template <class Struct>
bool is_sized(const Struct* theirs) {
    constexpr std::size_t kMaxSize = 4096;
    if (theirs == nullptr) return false;
    const std::size_t size = theirs->struct_size;
    return size < sizeof(Struct) ? kShortSizes<Struct>[size] : size <= kMaxSize;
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

// Fields that the caller lacks take their defaults. One that we lack must be at its default.
template <class Struct>
mlc_status_t copy_in(const Struct* theirs, Struct& ours) {
    if (!is_sized(theirs)) return MLC_ERR_INVALID_ARGUMENT;
    const std::span bytes(reinterpret_cast<const char*>(theirs), theirs->struct_size);
    const std::size_t known = std::min(bytes.size(), sizeof ours);
    if (std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; })) {
        return MLC_ERR_UNSUPPORTED;
    }
    ours = {};
    std::memcpy(&ours, theirs, known);
    return MLC_OK;
}

}  // namespace mlc::api
