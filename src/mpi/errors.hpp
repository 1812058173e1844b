// Errors of the front's own. Each is logged, and goes to the handler that the MPI would have
// called.
#pragma once

#include "mpi/call.hpp"

namespace mlc::mpi {

constexpr const char* kCopyFailed = "the CUDA driver failed to copy a GPU buffer";
constexpr const char* kOutOfMemory = "the host has run out of memory";

// These return an error code whose text names the call and the cause.
int raise_error(const Call& call, int error_class, const char* cause);
int raise_on_communicator(Handle communicator, const char* call, int error_class,
                          const char* cause);
int raise_on_window(Handle window, const char* call, int error_class, const char* cause);

}  // namespace mlc::mpi
