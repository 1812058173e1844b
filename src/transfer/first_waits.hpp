// UCX waits for all of a context's work twice as it first meets GPU memory: it sets SYNC_MEMOPS on
// the context, and frees a byte that it allocated as a probe. Hops change the call in which that
// happens, and a kernel may be waiting for that call. So the wait comes where stock has it, and
// elsewhere UCX's own two calls are left out unless the context is idle.
#pragma once

#include "base/range.hpp"
#include "transfer/gpu.hpp"

namespace mlc::transfer {

// For a buffer that UCX would have seen. Only a context's first such call waits: for a second at
// most, and not beside a capture.
void make_context_synchronous(Gpu& gpu);

// False unless the thread's context is seen to be idle.
bool may_wait_for_context();

// While one lives, the thread is in a call that shows UCX what stock would.
class UnchangedCall {
  public:
    UnchangedCall() { ++depth; }
    ~UnchangedCall() { --depth; }
    UnchangedCall(const UnchangedCall&) = delete;
    UnchangedCall& operator=(const UnchangedCall&) = delete;

    static bool is_so() { return depth != 0; }

  private:
    [[gnu::tls_model("initial-exec")]] static constinit inline thread_local unsigned depth = 0;
};

// Whether UCX's call to give the thread's context these flags is to be left out.
bool skips_context_flags(unsigned flags);

// Whether its free of this allocation is. The byte then stays for good.
bool skips_free(Address base);

}  // namespace mlc::transfer
