#pragma once

#include <optional>

#include "base/private.hpp"
#include "base/range.hpp"
#include "base/text.hpp"
#include "hook/mmap_vector.hpp"

namespace mlc::hook {

// Adds write access to pages that we do not own, and takes it away again when destroyed. No other
// permission changes: code stays executable throughout.
class MLC_PRIVATE WritablePages {
  public:
    WritablePages() = default;
    ~WritablePages();
    WritablePages(const WritablePages&) = delete;
    WritablePages& operator=(const WritablePages&) = delete;

    void add(Range bytes);

    // Makes all that was added writable, or says why not.
    [[nodiscard]] std::optional<Text> open();

  private:
    struct Page {
        Range range;
        std::optional<int> protection;  // nothing unless it is mapped privately
        bool changed = false;
    };

    MmapVector<Page> pages_;
};

}  // namespace mlc::hook
