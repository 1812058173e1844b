// Tells the report about each MPI and UCX that is in the process, until its adapter is reached and
// can speak for itself.
#pragma once

#include <array>

#include "adapter/load_order.hpp"
#include "memlocus.h"

namespace mlc::adapter {

class Presence {
  public:
    Presence() = default;

    // Looks at the fresh objects, under the loader's list lock.
    explicit Presence(const LoadOrder& order);

    // Outside that lock. `obstacle` is why their calls may not reach us, or null.
    void report(const char* obstacle, mlc_log_level_t level = MLC_LOG_WARN) const;

  private:
    enum class Place { kAbsent, kBehind, kAhead };

    std::array<Place, 4> places_{};  // one for each adapter
    bool has_unknown_mpi_ = false;
};

// Whether an MPI or a UCX was loaded before this library.
bool has_software_ahead(const LoadOrder& order);

// The adapter has reported an outcome, which stands from now on.
void note_outcome(const char* adapter);

}  // namespace mlc::adapter
