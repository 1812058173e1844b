// This rank's mappings of the others' exports. Closing one waits for the context's kernels, which
// may be waiting for a message. So they are closed only where the context is known to be idle.
#pragma once

#include "team/segment.hpp"

namespace mlc::team {

// No mapping that it has given is closed while it lives.
class Mappings {
  public:
    explicit Mappings(transfer::Gpu& gpu);
    ~Mappings();
    Mappings(const Mappings&) = delete;
    Mappings& operator=(const Mappings&) = delete;

    // Zero on failure.
    Address reach(Segment& owner, const Location& location, bool is_staging);

  private:
    transfer::Gpu& gpu_;
};

// Those of freed memory, in contexts that are seen to be idle.
void close_stale_mappings();

// Of all but staging. The context must be idle.
void close_buffer_mappings(transfer::Gpu& gpu);

}  // namespace mlc::team
