// What src/transfer puts in front of the driver's entries, where those are patched.
#pragma once

#include "base/function_ref.hpp"
#include "memlocus.h"

namespace mlc::transfer {

// From now on, a transport's streams have the highest priority, and its copies may take a
// detour or be guarded. It does nothing until a driver is loaded.
void serve_transports();

// See first_waits.hpp.
void avoid_first_waits_of_ucx();

// While one lives, the thread's calls count as a transport's, though the runtime or an adapter
// makes them.
class TransportCall {
  public:
    TransportCall() { is_open = true; }
    ~TransportCall() { is_open = false; }
    TransportCall(const TransportCall&) = delete;
    TransportCall& operator=(const TransportCall&) = delete;

    static bool is_so() { return is_open; }

  private:
    [[gnu::tls_model("initial-exec")]] static constinit inline thread_local bool is_open = false;
};

// False in a hook mode that patches no entry. CUDA must have started.
bool can_guard_ipc_copies();

// From now on, each cuMemFree is made through the wrapper. False if that cannot be arranged.
using FreeWrapper = void (*)(FunctionRef<void()> free);
[[nodiscard]] bool wrap_frees(FreeWrapper wrapper);

// For drivers without context events: the program's own wait shows that its context is idle.
void load_kernels_after_context_waits();

}  // namespace mlc::transfer
