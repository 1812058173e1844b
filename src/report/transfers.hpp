// What the transports did with the program's GPU buffers, added up by site and by region.
#pragma once

#include "report/report_data.hpp"

namespace mlc::report {

// A copy that a transport made between one of the program's buffers and somewhere else.
struct Copy {
    Path path;
    Range range;    // in the program's buffer
    Address other;  // where the other side begins
    bool is_outgoing;
    bool is_ucx;
    cache::Allocation allocation;
};

void count_copy(const Copy& copy, const Name& region) MLC_EXCLUDES(state_lock);

// Routing's own copy, which gives no finding.
void count_hop(Address address, std::size_t length, Path path, const Name& region)
    MLC_EXCLUDES(state_lock);

// A transport was given this range. A length of 1 is all that some adapters know of a message.
void count_handed(Range range, const Name& region) MLC_EXCLUDES(state_lock);

// A transport made an IPC handle. `is_kept_open` if a peer keeps its mapping after the free.
void count_export(Address address, bool is_kept_open) MLC_EXCLUDES(state_lock);

// Before the buffer's site is forgotten.
void count_free(Address base) MLC_EXCLUDES(state_lock);

void copy_transfers(Transfers& copy) MLC_REQUIRES(state_lock);

}  // namespace mlc::report
