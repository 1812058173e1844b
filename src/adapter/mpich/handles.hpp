// Keeps stale IPC handles out of MPICH's cache.
#pragma once

#include <cstddef>
#include <cstdint>

#include "memlocus.h"

namespace mlc::adapter::mpich {

// An allocation whose handle MPICH has taken.
struct Export {
    const char* base;
    std::size_t length;
    std::uint64_t id;
    int device;
};

// The MPI's own definitions of these names. Null from 4.3.1 on, which needs no help.
void note_free_functions(const void* cu_mem_free, const void* cuda_free);

// Those ask for a buffer's bounds just as a send does.
bool may_be_inside_free();

void note_export(const mlc_info_t& allocation);

// Makes MPICH forget the handles of earlier allocations at these addresses. If it returns false,
// MPICH may still have one.
[[nodiscard]] bool forget_predecessors(const mlc_info_t& allocation);

// While this is set, whatever MPICH asks on this thread must be answered as if about that export.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local const Export* being_forgotten;

}  // namespace mlc::adapter::mpich
