// The data of some GPU buffers at one moment. Taking it waits for none of the program's work.
#pragma once

#include "mpi/buffer.hpp"
#include "transfer/copy.hpp"

namespace mlc::mpi {

class Snapshot {
  public:
    // It holds the first 64 MiB of them together. They must outlast it.
    explicit Snapshot(std::span<const Buffer* const> buffers);

    // Gives each buffer that differs, by its place, with the first such byte of its packed data.
    void compare(const Snapshot& later,
                 FunctionRef<void(std::size_t buffer, std::uint64_t byte)> differs) const;

  private:
    // Each piece's `packed` is counted from the snapshot's start.
    void for_each_piece(FunctionRef<void(std::size_t buffer, transfer::Piece)> visit) const;

    std::span<const Buffer* const> buffers_;
    transfer::Staging bytes_;
    bool is_whole_ = false;
};

}  // namespace mlc::mpi
