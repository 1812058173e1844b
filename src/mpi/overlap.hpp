// Whether a message is likely to be under way together with others of its thread. It goes by a
// rough count of open requests, since those that go directly are not followed.
#pragma once

#include <algorithm>

#include "mpi/calls.hpp"

namespace mlc::mpi {

class Overlap {
  public:
    // Call it once for each call on GPU memory.
    static bool note_call(const Entry& entry) {
        if (entry.use != stack::Use::kMessage) return false;
        if (entry.form == kImmediate) open = std::min(open + 1, kLongestWindow + 1);
        return (open != 0 || entry.form == kPersistent || entry.signature.buffer_count > 1) &&
               open <= kLongestWindow;
    }

    // For a call that may complete so many.
    static void note_completion(int requests) { open -= std::clamp(requests, 0, open); }

  private:
    // UCX takes half a megabyte for each message that it stages, however short.
    static constexpr int kLongestWindow = 256;

    [[gnu::tls_model("initial-exec")]] static constinit inline thread_local int open = 0;
};

}  // namespace mlc::mpi
