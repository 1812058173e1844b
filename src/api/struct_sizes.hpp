// The values of struct_size that each public struct accepts.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include "memlocus.h"

namespace mlc::api {

// Which sizes below sizeof(Struct) hold at least one field after struct_size, and cut none in two.
// Each element of an array counts as a field.
// The arguments are those fields, in order; only their types are used.
template <class Struct, class... Fields>
consteval std::array<bool, sizeof(Struct)> find_short_sizes(Fields Struct::*... /*fields*/) {
    struct Layout {
        std::size_t size, alignment, element;
    };
    constexpr auto kLayouts = std::array{
        Layout{sizeof(Fields), alignof(Fields), sizeof(std::remove_extent_t<Fields>)}...};
    constexpr std::size_t kUnpadded = (sizeof(Struct::struct_size) + ... + sizeof(Fields));
    static_assert(sizeof(Struct) - kUnpadded < alignof(Struct), "a field is missing from the list");

    std::array<bool, sizeof(Struct)> valid{};
    std::size_t end = sizeof(Struct::struct_size);
    for (const Layout& field : kLayouts) {
        while (end % field.alignment != 0) valid[++end] = true;  // padding
        for (std::size_t count = field.size / field.element; count > 0; --count) {
            end += field.element;
            if (end < valid.size()) valid[end] = true;
        }
    }
    while (++end < valid.size()) valid[end] = true;  // padding
    return valid;
}

// Specialised for each struct, so that one without a list does not compile.
template <class Struct>
inline constexpr std::nullptr_t kShortSizes{};

template <>
inline constexpr auto kShortSizes<mlc_info_t> = find_short_sizes(
    &mlc_info_t::kind, &mlc_info_t::device, &mlc_info_t::base, &mlc_info_t::length, &mlc_info_t::id,
    &mlc_info_t::origin, &mlc_info_t::capabilities, &mlc_info_t::context, &mlc_info_t::offset,
    &mlc_info_t::region, &mlc_info_t::region_base, &mlc_info_t::region_length);

template <>
inline constexpr auto kShortSizes<mlc_subscription_attr_t> =
    find_short_sizes(&mlc_subscription_attr_t::handler, &mlc_subscription_attr_t::arg,
                     &mlc_subscription_attr_t::events, &mlc_subscription_attr_t::flags,
                     &mlc_subscription_attr_t::priority);

template <>
inline constexpr auto kShortSizes<mlc_region_attr_t> = find_short_sizes(&mlc_region_attr_t::name,
                                                                        &mlc_region_attr_t::kind,
                                                                        &mlc_region_attr_t::flags);

template <>
inline constexpr auto kShortSizes<mlc_region_info_t> = find_short_sizes(
    &mlc_region_info_t::base, &mlc_region_info_t::length, &mlc_region_info_t::parent,
    &mlc_region_info_t::kind, &mlc_region_info_t::expired, &mlc_region_info_t::name);

template <>
inline constexpr auto kShortSizes<mlc_peer_t> = find_short_sizes(&mlc_peer_t::locality,
                                                                 &mlc_peer_t::flags,
                                                                 &mlc_peer_t::device);

template <>
inline constexpr auto kShortSizes<mlc_route_t> = find_short_sizes(&mlc_route_t::count,
                                                                  &mlc_route_t::paths,
                                                                  &mlc_route_t::refusals);

template <>
inline constexpr auto kShortSizes<mlc_pool_attr_t> =
    find_short_sizes(&mlc_pool_attr_t::kind, &mlc_pool_attr_t::backing, &mlc_pool_attr_t::flags,
                     &mlc_pool_attr_t::device, &mlc_pool_attr_t::limit,
                     &mlc_pool_attr_t::release_threshold, &mlc_pool_attr_t::handle_types);

template <>
inline constexpr auto kShortSizes<mlc_pool_info_t> = find_short_sizes(
    &mlc_pool_info_t::kind, &mlc_pool_info_t::backing, &mlc_pool_info_t::device,
    &mlc_pool_info_t::flags, &mlc_pool_info_t::context, &mlc_pool_info_t::limit,
    &mlc_pool_info_t::driver_pool, &mlc_pool_info_t::decompress_flag,
    &mlc_pool_info_t::decompress_engine, &mlc_pool_info_t::used, &mlc_pool_info_t::used_peak,
    &mlc_pool_info_t::reserved, &mlc_pool_info_t::reserved_peak, &mlc_pool_info_t::blocks,
    &mlc_pool_info_t::allocations, &mlc_pool_info_t::slabs, &mlc_pool_info_t::free_ranges,
    &mlc_pool_info_t::waits);

template <>
inline constexpr auto kShortSizes<mlc_state_t> = find_short_sizes(&mlc_state_t::mode,
                                                                  &mlc_state_t::reason,
                                                                  &mlc_state_t::driver_path,
                                                                  &mlc_state_t::driver_version,
                                                                  &mlc_state_t::hooks);

template <>
inline constexpr auto kShortSizes<mlc_hook_t> = find_short_sizes(&mlc_hook_t::name,
                                                                 &mlc_hook_t::table,
                                                                 &mlc_hook_t::reason,
                                                                 &mlc_hook_t::installed);

template <>
inline constexpr auto kShortSizes<mlc_setting_t> =
    find_short_sizes(&mlc_setting_t::name, &mlc_setting_t::value, &mlc_setting_t::source,
                     &mlc_setting_t::default_value, &mlc_setting_t::allowed, &mlc_setting_t::help);

}  // namespace mlc::api
