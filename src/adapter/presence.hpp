// Tells the report about each MPI and UCX that is in the process, until its adapter is reached and
// can speak for itself.
#pragma once

#include <array>

#include "hook/interpose/load_order.hpp"
#include "stack/software.hpp"

namespace mlc::adapter {

class Presence {
  public:
    Presence() = default;

    // Looks at the fresh objects, under the loader's list lock.
    explicit Presence(const hook::LoadOrder& order);

    // Outside that lock. `obstacle` is why their calls may not reach us, or null.
    void report(const char* obstacle, mlc_log_level_t level = MLC_LOG_WARN) const;

  private:
    enum class Place { kAbsent, kBehind, kAhead };

    std::array<Place, stack::kAllSoftware.size()> places_{};
    bool has_unknown_mpi_ = false;
};

bool holds(stack::Software software, const hook::Object& object);
bool holds(stack::Software software, void* library);  // or a library that it needs

// Whether an MPI or a UCX was loaded before this library.
bool has_software_ahead(const hook::LoadOrder& order);

}  // namespace mlc::adapter
