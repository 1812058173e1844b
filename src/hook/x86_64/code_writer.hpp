#pragma once

#include "hook/arch.hpp"
#include "hook/mmap_vector.hpp"
#include "hook/writable_pages.hpp"

namespace mlc::hook::arch {

// Changes code in place, so that other threads run either the old instruction or the new one.
class CodeWriter {
  public:
    void add(const Edit& edit) { edits_.add(edit); }

    // Does all that can be refused, and changes no instruction.
    [[nodiscard]] std::optional<Text> prepare();

    // Never fails.
    [[nodiscard]] std::optional<Text> commit();

  private:
    MmapVector<Edit> edits_;
    WritablePages pages_;
};

}  // namespace mlc::hook::arch
