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

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/assert.hpp"
#include "cache/arena.hpp"

namespace mlc::cache {

MLC_HIDDEN extern constinit Isolated<std::uint64_t> epoch;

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

// The supply of one type of object, `bytes` long. The epoch moves once for each `batch` of them
// that is retired.
class Slab {
  public:
    // A free object begins with a link to the next. The slab writes nothing else.
    static constexpr std::size_t kLinkBytes = sizeof(arena::Offset);
    static constexpr std::size_t kLargestBatch = 128;

    constexpr explicit Slab(std::size_t bytes, std::size_t batch = kLargestBatch)
        : bytes_(bytes), batch_(std::min(batch, kLargestBatch)) {}

    // Makes sure that the next `count` takes will succeed.
    [[nodiscard]] bool reserve(std::size_t count) MLC_REQUIRES(state_lock) {
        return free_count_ >= count || grow(count);
    }

    // The contents are stale, and readers may be looking: overwrite them with Shared stores.
    arena::Offset take() MLC_REQUIRES(state_lock) {
        MLC_ASSERT(free_count_ > 0);
        const arena::Offset object = free_;
        free_ = link_of(object).load();
        --free_count_;
        return object;
    }

    void retire(arena::Offset object) MLC_REQUIRES(state_lock) {
        MLC_ASSERT(object >= arena::kZeros && object + bytes_ <= arena::bytes_taken());
        retired_[retired_count_++] = object;
        if (retired_count_ == batch_) recycle();
    }

  private:
    static Shared<arena::Offset>& link_of(arena::Offset object) {
        return *arena::at<Shared<arena::Offset>>(object);
    }

    void give(arena::Offset object) MLC_REQUIRES(state_lock);
    bool grow(std::size_t count) MLC_REQUIRES(state_lock);
    void recycle() MLC_REQUIRES(state_lock);

    std::size_t bytes_;
    std::size_t batch_;
    arena::Offset free_ = 0;
    std::size_t free_count_ = 0;
    std::size_t retired_count_ = 0;
    std::array<arena::Offset, kLargestBatch> retired_{};
};

}  // namespace mlc::cache
