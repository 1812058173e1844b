// Calls that free memory without naming it: they end the module, pool or context that it lives in.
//
// What will certainly go is announced before the call, as for a free. What may go is checked with
// the driver after the call, and its free is announced late. A group shares one fate, so only its
// oldest record is checked, and the next only if that one has gone.
#pragma once

#include <span>

#include "track/free.hpp"

namespace mlc::track {

// Modules, graphics resources or external memory. With no handle, only memory whose owner is
// unknown is checked.
void destroy_owners(std::span<void* const> handles, Forward forward) MLC_EXCLUDES(state_lock);

void destroy_library(void* library, Forward forward) MLC_EXCLUDES(state_lock);
void destroy_pool(void* pool, Forward forward) MLC_EXCLUDES(state_lock);

// `context` is null if it is not known which context ends, or whether one does.
void destroy_context(void* context, Forward forward) MLC_EXCLUDES(state_lock);

// Drops a reference to a context. UCX does this around single operations, so a release that is not
// the last must cost next to nothing. `is_active` asks the driver whether the context exists.
void release_context(FunctionRef<bool()> is_active, Forward forward) MLC_EXCLUDES(state_lock);

}  // namespace mlc::track
