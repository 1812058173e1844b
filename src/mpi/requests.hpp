// The operations that have a request, by its handle, and those whose request the program has freed.
#pragma once

#include <atomic>

#include "mpi/operation.hpp"

namespace mlc::mpi {

MLC_HIDDEN extern constinit std::atomic<std::size_t> listed_requests;
MLC_HIDDEN extern constinit std::atomic<std::size_t> freed_receives;

inline bool has_requests() { return listed_requests.load(std::memory_order_relaxed) != 0; }

void add_request(Operation::Pointer operation);

// Sets each operation to that of the request at its index, or to null. Take them before a call that
// may free a handle, since another thread may get that handle at once. Sends that are complete at
// once may share a handle: then any one of them is as good as another.
void take_requests(const void* handles, std::span<Operation*> operations);
void put_requests_back(std::span<Operation* const> operations);  // passes over nulls

// If the operation of this request is using its direct request, that one; or else 0.
Handle direct_request_for(Handle request);

// Keeps an active request that the program has freed, so that its end is seen.
void keep_freed(Operation::Pointer operation);

// The program may learn from any completed call that such a receive has ended.
void reap_all_freed_receives();
inline void reap_freed_receives() {
    if (freed_receives.load(std::memory_order_relaxed) != 0) [[unlikely]]
        reap_all_freed_receives();
}

// Only their staging is waiting, so this looks at a few.
void reap_freed_sends();

// A request holds its communicator, and MPICH's MPI_Comm_disconnect waits until nothing does.
void await_freed_requests(Handle communicator);

// Sends too, for the end of a session that is not the last.
void reap_freed_requests();

// For the MPI's end. What does not end soon is left to the MPI.
void drain_freed_requests();

}  // namespace mlc::mpi
