// Joins layouts, one after another, into the simplest layout that holds them all.
#pragma once

#include "layout/layout.hpp"

namespace mlc::layout {

// It takes constant space while the pieces follow one stride. Otherwise it lists their runs, and
// looks for strides in the list at the end.
class Sequence {
  public:
    Sequence() = default;
    Sequence(const Sequence&) = delete;
    Sequence& operator=(const Sequence&) = delete;
    ~Sequence();

    // False if memory runs out, a size overflows, or the list would pass Layout::kMostBlocks.
    // finish() then gives nothing.
    bool add(const Layout& piece, std::int64_t offset);

    // Call it once.
    std::optional<Layout> finish();

  private:
    friend class Layout;

    bool extend_regular(const Layout& piece, std::int64_t start);
    bool add_runs(const Layout& piece, std::int64_t offset = 0);
    void add_run(std::int64_t offset, std::uint64_t length);
    bool has_period(std::size_t period) const;
    std::optional<Level> take_outmost_level();
    std::optional<Layout> take_list();

    Layout regular_;  // all pieces so far, until there is a list
    bool failed_ = false;

    Block* blocks_ = nullptr;  // `count_` of them, and one that holds the total
    std::size_t count_ = 0;
    std::size_t capacity_ = 0;
};

}  // namespace mlc::layout
