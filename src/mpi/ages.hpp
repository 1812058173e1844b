// How often each allocation has been in a call. A peer that gets one directly maps it, which costs
// about as much as ten hops, and keeps its memory in use after the free. So an allocation hops
// until it has been used often enough, and more often the more memory has been left behind that
// way. One in the place of such memory goes directly at once: see transfer/exports.hpp.
#pragma once

#include "memlocus.h"

namespace mlc::mpi {

enum class Age { kFirstUse, kNew, kEstablished };

// Counts one use.
Age note_use(const mlc_info_t& allocation);

// It goes directly from now on, whatever its age.
void establish(const mlc_info_t& allocation);
bool is_established(const mlc_info_t& allocation);

}  // namespace mlc::mpi
