// Whether a message is likely to be under way together with others of its thread.
#pragma once

#include <algorithm>
#include <utility>

#include "mpi/calls.hpp"

namespace mlc::mpi {

class Overlap {
  public:
    // Call it once for each call on GPU memory. In an exchange, each blocking call goes with one
    // that was posted before it.
    static bool note_call(const Entry& entry) {
        if (entry.use != stack::Use::kMessage) return false;
        if (entry.form == kBlocking)
            return entry.signature.buffer_count > 1 ||
                   std::exchange(unpaired, std::max(unpaired - 1, 0)) != 0;
        unpaired = std::min(unpaired + 1, kMostUnpaired);
        in_window = std::min(in_window + 1, kLongestWindow + 1);
        return in_window <= kLongestWindow;
    }

    static void note_completion() { in_window = 0; }

  private:
    static constexpr int kMostUnpaired = 32;

    // UCX takes half a megabyte for each message that it stages, however short.
    static constexpr int kLongestWindow = 256;

    [[gnu::tls_model("initial-exec")]] static constinit inline thread_local int unpaired = 0;
    [[gnu::tls_model("initial-exec")]] static constinit inline thread_local int in_window = 0;
};

}  // namespace mlc::mpi
