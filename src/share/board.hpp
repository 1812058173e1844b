// A board is a table in shared memory, in which an exporter lists the stamps of what it shares.
// Importers only read it.
//
// A message about a free could be overtaken by the token that follows the free, or be lost
// to a peer that is stopped. A store to the board can be neither.
#pragma once

#include <atomic>

#include "base/descriptor.hpp"
#include "share/stamp.hpp"

namespace mlc::share {

// A handle: copies refer to the same mapping, which lasts until `unmap`.
class Board {
  public:
    // A new one, and the file by which others map it. Empty on failure, with errno set.
    static Board create(Descriptor& file);
    // Empty unless the file is a board that its owner cannot shrink.
    static Board map(int file);
    void unmap();

    explicit operator bool() const { return slots_ != nullptr; }

    bool lists(Stamp stamp) const { return find(stamp) != nullptr; }

    // For the creator, one thread at a time. `post` fails if the board is too full.
    [[nodiscard]] bool post(Stamp stamp);
    void withdraw(Stamp stamp);

  private:
    using Slot = std::atomic<std::uint64_t>;

    static Board map(int file, std::size_t bytes, int protection);
    Slot& slot(Stamp stamp, std::size_t probe) const;
    Slot* find(Stamp stamp) const;

    Slot* slots_ = nullptr;
    std::size_t count_ = 0;
};

}  // namespace mlc::share
