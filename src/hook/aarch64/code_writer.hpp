#pragma once

#include "hook/arch.hpp"
#include "hook/mmap_vector.hpp"

namespace mlc::hook::arch {

// Changes code that other threads may be running.
//
// The architecture lets only a few instructions, such as `b` and `nop`, be overwritten while
// another core may run them, and a prologue has none. So no live page is written. A copy is, and
// the kernel then puts it in the page's place: each fetch is from the old page or from the new.
class CodeWriter {
  public:
    CodeWriter() = default;
    ~CodeWriter();
    CodeWriter(const CodeWriter&) = delete;
    CodeWriter& operator=(const CodeWriter&) = delete;

    void add(const Edit& edit) { edits_.add(edit); }

    // Does all that can be refused, and changes no instruction.
    [[nodiscard]] std::optional<Text> prepare();

    // Fails only if the kernel has run out of memory since, and may then have made some edits.
    [[nodiscard]] std::optional<Text> commit();

  private:
    // Adjacent pages, which change as one.
    struct Swap {
        Range pages;
        void* copy = nullptr;
    };

    std::optional<Text> prepare(Swap& swap);

    MmapVector<Edit> edits_;
    MmapVector<Swap> swaps_;
};

}  // namespace mlc::hook::arch
