// How readers do without locks, and without writing anything.
//
// A writer unlinks an object and retires it. Retired objects stay as they are until the writer has
// advanced the epoch; only then are they reused, and only as objects of the same type. A reader
// notes the epoch, reads, and looks at the epoch again. If it has not moved, nothing that the
// reader touched had been reused. If it has, what was read is nonsense, but harmless, and the
// reader starts again. Harmless, that is, as long as it follows only entries: the maps share their
// nodes, so a stale entry may lead to an object of any type, and an offset read from one is checked
// with the epoch before it is followed.
//
// The epoch moves in one store, so a reader never waits for a writer: not even for the one that its
// signal handler interrupted. It moves once per batch, so its cache line is rarely disturbed.
#pragma once

#include <array>
#include <cstdint>

#include "cache/arena.hpp"

namespace mlc::cache {

extern constinit Isolated<std::uint64_t> epoch;

class Reading {
  public:
    bool valid() const { return epoch.load() == began_; }

  private:
    std::uint64_t began_ = epoch.load();
};

// Runs `reader` until it has seen a consistent cache.
template <class Reader>
auto read(const Reader& reader) {
    for (;;) {
        const Reading reading;
        const auto result = reader();
        if (reading.valid()) return result;
    }
}

// The supply of one type of object, `bytes` long. A free object's first word links to the next.
class Slab {
  public:
    constexpr explicit Slab(std::size_t bytes) : bytes_(bytes) {}

    // Makes sure that the next `count` takes will succeed.
    [[nodiscard]] bool reserve(std::size_t count) MLC_REQUIRES(state_lock) {
        return free_count_ >= count || grow(count);
    }

    // The contents are stale, and readers may be looking: overwrite them with Shared stores.
    arena::Offset take() MLC_REQUIRES(state_lock) {
        const arena::Offset object = free_;
        free_ = link_of(object).load();
        --free_count_;
        return object;
    }

    void retire(arena::Offset object) MLC_REQUIRES(state_lock) {
        retired_[retired_count_++] = object;
        if (retired_count_ == retired_.size()) recycle();
    }

  private:
    static Shared<arena::Offset>& link_of(arena::Offset object) {
        return *arena::at<Shared<arena::Offset>>(object);
    }

    void give(arena::Offset object) MLC_REQUIRES(state_lock);
    bool grow(std::size_t count) MLC_REQUIRES(state_lock);
    void recycle() MLC_REQUIRES(state_lock);

    std::size_t bytes_;
    arena::Offset free_ = 0;
    std::size_t free_count_ = 0;
    std::size_t retired_count_ = 0;
    std::array<arena::Offset, 128> retired_{};
};

}  // namespace mlc::cache
