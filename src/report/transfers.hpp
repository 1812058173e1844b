// The copies that moved the program's GPU buffers, added up by site and by region.
#pragma once

#include "report/report_data.hpp"

namespace mlc::report {

// Between one of the program's buffers and somewhere else.
struct Copy {
    Path path;
    Range range;  // in the program's buffer; of a datatype, its first byte and its size
    bool is_outgoing;
    bool is_routings = false;  // or else a transport's
};

void count_copy(const Copy& copy, const Name& region) MLC_EXCLUDES(state_lock);

// A transport has copied a fragment between any GPU memory and the host.
void count_staged(std::size_t length, bool is_ucx) MLC_EXCLUDES(state_lock);

// A transport was given this range outside any MPI call.
void count_handed(Range range, const Name& region) MLC_EXCLUDES(state_lock);

// A transport made an IPC handle.
void count_export(Address address) MLC_EXCLUDES(state_lock);

// Before the buffer's site is forgotten.
void count_free(Address base) MLC_EXCLUDES(state_lock);

void note_failure_to_pin() MLC_EXCLUDES(state_lock);

Source source_of(Address address, const Name& region) MLC_REQUIRES(state_lock);

// `calls` says what went directly.
void copy_transfers(const Calls& calls, Transfers& copy) MLC_REQUIRES(state_lock);

}  // namespace mlc::report
