#pragma once

#include "hook/arch.hpp"
#include "hook/mmap_vector.hpp"
#include "hook/writable_pages.hpp"

namespace mlc::hook::machine {

// Changes code in place, so that other threads run either the old instruction or the new one.
class Editor {
  public:
    void add(const Edit& edit) { edits_.add(edit); }

    // Does all that can be refused, and changes no instruction.
    [[nodiscard]] std::optional<Text> prepare();

    // Never fails.
    [[nodiscard]] std::optional<Text> commit();

  private:
    List<Edit> edits_;
    WritablePages pages_;
};

}  // namespace mlc::hook::machine
