// The one boundary to the kernel's memory calls.
//
// These are raw system calls. UCX, Open MPI and sanitizers patch libc's versions, and run handlers
// that take locks of their own; we call them while holding ours.
#pragma once

#include <cerrno>
#include <cstddef>

#include "base/private.hpp"
#include "base/range.hpp"

namespace mlc::os {

MLC_PRIVATE std::size_t page_size();

// Maps private, zeroed memory, with `flags` added to mmap's. Null on failure, with errno set.
MLC_PRIVATE void* map(Address hint, std::size_t length, int protection, int flags = 0);

// Maps the start of a file so that other processes see the stores. Null on failure, with errno set.
MLC_PRIVATE void* map_shared(int file, std::size_t length, int protection);

// A new file in memory, whose size is sealed. Returns its descriptor, or -1 with errno set.
MLC_PRIVATE int memory_file(const char* name, std::size_t length);

// Passing this raises SIGXFSZ, for a file in memory too.
std::size_t largest_file();

MLC_PRIVATE void unmap(Range range);

// Acts on every page that `range` touches. False on failure, with errno set.
[[nodiscard]] bool protect(Range range, int protection);

// Gives up the processor for about kPauseMicroseconds. Not a cancellation point.
constexpr long kPauseMicroseconds = 50;
MLC_PRIVATE void pause();

// Leaves errno as the host program had it.
class KeepErrno {
  public:
    KeepErrno() = default;
    ~KeepErrno() { errno = saved_; }
    KeepErrno(const KeepErrno&) = delete;
    KeepErrno& operator=(const KeepErrno&) = delete;

  private:
    int saved_ = errno;
};

}  // namespace mlc::os
