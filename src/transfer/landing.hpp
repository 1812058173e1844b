// A message that a transport is about to copy into device staging can land in its buffer instead,
// which saves a copy and the wait between the two.
#pragma once

#include <atomic>

#include "transfer/copy.hpp"

namespace mlc::transfer {

class Landing {
  public:
    Landing() = default;
    Landing(const Landing&) = delete;
    Landing& operator=(const Landing&) = delete;
    ~Landing() { end(); }

    // From now on, one copy that fills all of `piece.packed` may unpack the piece in its place. So
    // nobody else may read that staging.
    void expect(const Piece& piece);

    // Once the transport has finished. Returns whether the message has landed.
    bool end();

    // For the transport's copy: the landing that it fills, or null.
    static Landing* at(Range staging);
    const Piece& piece() const { return piece_; }
    void note_landed() { has_landed_ = true; }

  private:
    Piece piece_{};
    std::atomic<bool> has_landed_{false};
};

}  // namespace mlc::transfer
