// The allocations that this rank lets the others map. A mapping keeps its memory in use after the
// free, so there is a limit.
#pragma once

#include "memlocus.h"
#include "team/plan.hpp"

namespace mlc::team {

// These need own_segment(). They give nothing if the memory cannot be mapped, or may not be.
Location export_staging(transfer::Gpu& gpu, Address address);
Location export_buffer(transfer::Gpu& gpu, const mlc_info_t& allocation, Address address);

}  // namespace mlc::team
