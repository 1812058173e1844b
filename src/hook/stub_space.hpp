#pragma once

#include <optional>

#include "base/range.hpp"
#include "hook/mmap_vector.hpp"

namespace mlc::hook {

// Memory for the stubs of one installation. It is writable until sealed, and is given back on
// destruction unless kept.
class StubSpace {
  public:
    StubSpace() = default;
    ~StubSpace();
    StubSpace(const StubSpace&) = delete;
    StubSpace& operator=(const StubSpace&) = delete;

    // Room for one stub that begins within `reach`, preferably close to `near`.
    std::optional<Address> allocate(Range reach, Address near);

    // Makes the stubs executable and read-only. False on failure, with errno set.
    [[nodiscard]] bool seal();

    void keep() { blocks_.clear(); }

  private:
    struct Block {
        Range range;
        Address unused = 0;  // from here to the end

        std::optional<Address> take(Range reach);
    };

    MmapVector<Block> blocks_;
};

}  // namespace mlc::hook
