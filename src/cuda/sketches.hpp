// Stream-ordered allocations that nobody has asked about yet.
//
// cudaMallocAsync takes so little time that one query of the driver would show, and so would a
// record. Most such buffers are never looked up. So while nobody listens for allocations, we note
// only the address, which a replay needs. The first lookup finds no record and asks the driver.
#pragma once

#include "base/range.hpp"
#include "base/state_lock.hpp"

namespace mlc::cuda {

// False if the allocation needs a record after all.
[[nodiscard]] bool sketch(Address base) MLC_EXCLUDES(state_lock);

// It has a record now, or needs none.
bool drop_sketch(Address base) MLC_REQUIRES(state_lock);

// 0 when there are none.
Address any_sketch() MLC_REQUIRES(state_lock);

// The free of a sketched allocation. It leaves no tombstone, so it counts as a change that is under
// way for as long as it lasts.
class SketchedFree {
  public:
    // Announces the free, if it is of a sketch and may go without a record.
    explicit SketchedFree(Address base) MLC_EXCLUDES(state_lock);
    ~SketchedFree();
    SketchedFree(const SketchedFree&) = delete;
    SketchedFree& operator=(const SketchedFree&) = delete;

    explicit operator bool() const { return begun_; }

  private:
    bool begun_ = false;
};

}  // namespace mlc::cuda
