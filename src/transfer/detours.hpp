// Where processes take turns, a transport's short copy to the GPU goes by the copy engines, through
// pinned memory. It stays in the transport's own stream, and so keeps every wait that it had.
#pragma once

#include <array>

#include "base/mutex.hpp"
#include "cuda/abi.hpp"
#include "transfer/pacing.hpp"
#include "transfer/staging.hpp"

namespace mlc::transfer {

// A copy that a transport asks for, and the allocations at its ends.
struct WantedCopy {
    Address to, from;
    std::size_t size;
    mlc_info_t target, source;
};

// Those of one context.
class Detours {
  public:
    // Up to here it takes hardly longer than a direct copy whose process has the turn.
    static constexpr std::size_t kLongest = 64 << 10;

    // False if the copy is left to the driver.
    bool queue(Gpu& gpu, const WantedCopy& copy, cuda::Stream stream);

  private:
    // The stream's order lets each of its copies use the same block.
    struct Block {
        cuda::Stream stream = nullptr;
        Address address = 0;
    };

    Address block_for(Gpu& gpu, cuda::Stream stream) MLC_REQUIRES(lock_);

    Mutex lock_;
    Pacing pacing_ MLC_GUARDED_BY(lock_);
    std::array<Block, 32> blocks_ MLC_GUARDED_BY(lock_);
};

// Any copy to device memory may be offered. False if it is left to the driver.
bool queue_detour(const WantedCopy& copy, cuda::Stream stream);

}  // namespace mlc::transfer
