// The addresses at which a transport has been given the program's own memory. A peer keeps its
// mapping of that after the free. It closes the mapping when it is sent other memory from those
// addresses, and the close waits for all of the peer's work. A kernel there may be waiting for the
// message, so that may happen only in a call in which stock has it too.
#pragma once

#include "base/range.hpp"
#include "base/small_vector.hpp"

namespace mlc::transfer {

void note_export(Range allocation);
bool overlaps_export(Range range);

// While it lives, the driver cannot have those of the addresses that it has unmapped.
class ExportFence {
  public:
    ExportFence();
    ~ExportFence();
    ExportFence(const ExportFence&) = delete;
    ExportFence& operator=(const ExportFence&) = delete;

  private:
    void hold(Range blocks);

    SmallVector<Range> held_;
};

}  // namespace mlc::transfer
