// Waits for the program's work on the GPU, which nothing but --check-sync may do.
#pragma once

#include <cstdint>

#include "base/function_ref.hpp"

namespace mlc::transfer {

enum class WorkEnd : std::uint8_t {
    kFinished,
    kBesideCapture,  // only the default stream could be waited for
    kTimedOut,
};

// For what has been queued in each context that src/transfer knows, and in the thread's. It calls
// `meanwhile` over and over, in the thread's own context.
WorkEnd wait_for_work(std::int64_t most_nanoseconds, FunctionRef<void()> meanwhile);

}  // namespace mlc::transfer
