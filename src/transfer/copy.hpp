// Packs and unpacks GPU buffers. It waits for none of the program's work, and a kernel that fills
// the GPU delays it only briefly.
#pragma once

#include <span>

#include "layout/layout.hpp"
#include "transfer/staging.hpp"

namespace mlc::transfer {

enum class Direction : std::uint8_t { kPack, kUnpack };

struct Piece {
    Address base;  // of the buffer, which the layout's offsets are counted from
    const layout::Layout* layout;
    std::uint64_t length;  // only so many of the layout's first bytes are moved
    Address packed;
    Place place;  // of `packed`, which need not be staging: kDevice stands for any GPU memory here

    // The blocks lie in several allocations, and some may be host memory or another GPU's.
    bool is_scattered = false;
};

// Copies each of the layout's bytes `distance` further, by one launch, and waits. Neither side may
// be scattered. False if the kernel could not do it all.
[[nodiscard]] bool copy_alike(Gpu& gpu, const layout::Layout& layout, Address base,
                              std::int64_t distance);

// Copies a plain run within the GPU by way of pinned memory, and waits.
[[nodiscard]] bool copy_without_turn(Gpu& gpu, Direction direction, const Piece& piece);

class Lane;

// What a copy has launched on a lane.
struct Launches {
    std::uint64_t last = 0;  // its sequence number; 0 for none
    std::uint32_t generation = 0;
    bool is_incomplete = false;   // the driver refused one
    std::int64_t next_check = 0;  // of the stream, in nanoseconds
    std::int64_t deadline = 0;
};

// Any number of pieces, in as few launches as will hold them. One thread uses it at a time.
class Copy {
  public:
    enum class State : std::uint8_t { kIdle, kRunning, kDone, kFailed };

    Copy() = default;
    Copy(const Copy&) = delete;
    Copy& operator=(const Copy&) = delete;
    ~Copy();  // waits

    // The pieces and their layouts must last until it has ended. It may be started again then.
    void start(Gpu& gpu, Direction direction, std::span<const Piece> pieces);

    State poll();
    bool wait();  // whether it is done, and has not failed

  private:
    void submit(bool may_launch);

    Gpu* gpu_ = nullptr;
    Lane* lane_ = nullptr;
    std::span<const Piece> pieces_;
    Launches launches_;
    Direction direction_ = Direction::kPack;
    State state_ = State::kIdle;
    bool uses_engines_ = false;
    bool has_failed_ = false;
};

[[nodiscard]] inline bool copy_and_wait(Gpu& gpu, Direction direction,
                                        std::span<const Piece> pieces) {
    Copy copy;
    copy.start(gpu, direction, pieces);
    return copy.wait();
}

// The same, for one contiguous piece.
[[nodiscard]] inline bool copy_run(Gpu& gpu, Direction direction, Range bytes, Address packed,
                                   Place place) {
    const layout::Layout run = layout::Layout::run(bytes.length());
    const Piece piece{bytes.begin, &run, bytes.length(), packed, place};
    return copy_and_wait(gpu, direction, {&piece, 1});
}

}  // namespace mlc::transfer
