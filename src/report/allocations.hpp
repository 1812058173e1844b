// The live allocations, each with the site that made it.
#pragma once

#include "cache/allocation.hpp"
#include "report/site.hpp"

namespace mlc::report {

struct SitedBuffer {
    cache::Allocation allocation;
    SiteId site = 0;
    bool is_transports = false;  // allocated by UCX, the MPI or memlocus for itself
    bool was_exported = false;
};

// For each alloc and free event, on the thread that raised it.
void note_allocation(const mlc_event_t& event) MLC_EXCLUDES(state_lock);

// Null if there is none at the address. It calls nothing, and no holder of the lock touches GPU
// memory, so the handler of a fault there may take the lock and ask.
SitedBuffer* find_sited_buffer(Address address) MLC_REQUIRES(state_lock);

}  // namespace mlc::report
