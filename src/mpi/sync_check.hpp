// --check-sync: a call on GPU memory first waits for the rank's GPU work, and tells the report of a
// buffer that has changed meanwhile. Without the option, nothing here does anything.
//
// A wait in MPI_Irecv would hide the fault of the MPI_Isend that follows it. So such a receive is
// held back in staging, and its wait comes in the first call that may complete it.
#pragma once

#include "mpi/operation.hpp"

namespace mlc::mpi {

class SyncCheck {
  public:
    // Before the call, which it may mark as held back.
    SyncCheck(Call& call, const report::TimedCall& timed);

    // After it, if it has made a request.
    void follow(Handle request);

    static void before_start(std::span<const Handle> requests, const report::TimedCall& timed);
    static void after_start(std::span<const Handle> requests, const report::TimedCall& timed);
    static void before_completion(std::span<const Handle> requests, const report::TimedCall& timed);
    static void before_free(Handle request);

  private:
    const Call& call_;
    const report::TimedCall& timed_;
    Operation::Pointer operation_;  // only its buffers are used
};

}  // namespace mlc::mpi
