// Mappings of other processes' allocations, made by legacy IPC. Each pins its exporter's memory, so
// it is closed once its stamp has ended and that can be done without a wait.
#pragma once

#include "base/range.hpp"
#include "share/channel.hpp"

namespace mlc::share {

// ---- For mlc_share_open.

Error open_allocation(LinkId link, const Source& source, Milliseconds limit, Address& base)
    MLC_EXCLUDES(lock);
// `id` is the buffer id that the mapping had when it was opened.
void close_allocation(Stamp stamp, std::uint64_t id) MLC_EXCLUDES(lock);

// ---- For the imports that a transport makes itself. The stamp is that of the handle's bytes.

// After the driver has opened it in the current context.
void note_transport_import(Stamp stamp, Address base) MLC_EXCLUDES(lock);
// Before the driver closes it.
void forget_transport_import(Address base) MLC_REQUIRES(lock);

enum class Moment {
    kAny,        // close only in a context that is seen to be idle
    kAfterWait,  // the program has just waited for the current context, or expects to
    kUrgent,     // close even if that waits
};

// Returns whether any had to stay.
bool release_ended_allocations(Moment moment) MLC_EXCLUDES(lock);

// Whether some thread is in the middle of a close.
bool is_releasing_allocations() MLC_REQUIRES(lock);

// False if release_ended_allocations had nothing left to do, last time. Takes no lock.
bool has_ended_allocations();

}  // namespace mlc::share
