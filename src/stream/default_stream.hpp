// Open MPI copies GPU buffers on blocking streams, so its copies follow whatever the program has
// queued on the legacy default stream. Programs lean on that.
#pragma once

#include <cstdint>

#include "base/mutex.hpp"
#include "cuda/abi.hpp"

namespace mlc::stream {

// Watches that stream in one context, with whose end its handles end.
class DefaultStream {
  public:
    // Stands for the work that had been queued when it was first asked about. The stream itself may
    // never be idle.
    struct Point {
        std::uint64_t record = 0;
    };

    // Whether that work has ended, or failed. The context must be current. It takes about a
    // microsecond, and disturbs no capture.
    MLC_PRIVATE bool has_passed(Point& point);

  private:
    cuda::Result advance_to(Point point) MLC_REQUIRES(lock_);

    Mutex lock_;
    cuda::Stream stream_ MLC_GUARDED_BY(lock_) = nullptr;
    cuda::Handle event_ MLC_GUARDED_BY(lock_) = nullptr;
    std::uint64_t recorded_ MLC_GUARDED_BY(lock_) = 0;
    std::uint64_t passed_ MLC_GUARDED_BY(lock_) = 0;
};

}  // namespace mlc::stream
