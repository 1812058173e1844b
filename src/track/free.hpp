// How records end.
//
// Before the driver is called, each record that the call will free is announced and becomes a
// tombstone. It answers only if the driver still has its id, and no lookup can put a fresh record
// in its place, which would outlive the buffer. The driver may give the address to another thread
// before the call returns; that thread's record then displaces the tombstone.
#pragma once

#include "base/function_ref.hpp"
#include "cache/records.hpp"

namespace mlc::cuda {

// Called with the lock held.
using Selector = FunctionRef<bool(const cache::Record&)>;

class Ending {
  public:
    // The allocation that starts at `base`, whether or not it has a record.
    void condemn(Address base) MLC_EXCLUDES(state_lock);

    // Every mapping within `range`, whether or not it has a record.
    void condemn_mappings(Range range) MLC_EXCLUDES(state_lock);

    // Every record that is selected.
    void condemn_all(Selector select) MLC_EXCLUDES(state_lock);

    // Around all the tombstones.
    Range span() const { return span_; }

    enum class Outcome {
        kFailed,  // the allocations are announced again
        kFreed,
        kQueued,  // in stream order: only pool memory is gone at once
    };
    void finish(Outcome outcome) MLC_EXCLUDES(state_lock);

  private:
    void condemn_within(Range range, Selector select) MLC_EXCLUDES(state_lock);
    void mark(cache::Record& record) MLC_REQUIRES(state_lock);

    Range span_{};
    std::uint32_t ticket_ = 0;
};

// Holds a standing record to the driver, releasing the lock to ask. Returns it if it is live then.
// If the driver no longer has it, that is raised as a late free.
cache::Record* verify(cache::Record& record) MLC_REQUIRES(state_lock);

// Drops the tombstones in `range` whose memory the driver has taken back already, and with them
// their regions. It releases the lock to ask.
void clear_tombstones(Range range) MLC_REQUIRES(state_lock);

// Verifies the selected records.
void sweep(Selector select) MLC_EXCLUDES(state_lock);

// The driver is about to unmap `range`. Any record there has outlived a free that no hook saw. No
// handler may run now, so it is only silenced; the next hook sweeps it up.
void suspect(Range range) MLC_REQUIRES(state_lock);

// Raises the events that had to wait: of suspects, and of regions that have expired.
void catch_up() MLC_EXCLUDES(state_lock);

}  // namespace mlc::cuda
