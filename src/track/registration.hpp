// Registering regions.
//
// A region keeps no copy of its backing. It vouches for the records beneath it: registering makes
// sure that they exist, and within a region they are believed in every mode.
#pragma once

#include <optional>
#include <string_view>

#include "base/range.hpp"
#include "base/state_lock.hpp"
#include "memlocus.h"

namespace mlc::track {

struct Registration {
    Range range;
    std::string_view name;
    mlc_kind_t kind;  // MLC_KIND_UNKNOWN: whatever it is
    bool pin;
};

mlc_status_t register_region(const Registration& request, mlc_region_t& handle)
    MLC_EXCLUDES(state_lock);
mlc_status_t deregister_region(mlc_region_t handle) MLC_EXCLUDES(state_lock);
std::optional<mlc_region_info_t> region_info(mlc_region_t handle) MLC_EXCLUDES(state_lock);

}  // namespace mlc::track
