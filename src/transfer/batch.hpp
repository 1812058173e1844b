// The parameters of one launch, as they are gathered.
#pragma once

#include "transfer/copy.hpp"
#include "transfer/kernels/move.hpp"

namespace mlc::transfer {

// Some of a piece's packed bytes.
struct Part {
    Address base;
    const layout::Layout& layout;
    std::uint64_t begin;  // a multiple of 16
    std::uint64_t length;
    Address packed;  // of byte `begin`
    bool is_packed_on_host;
    bool is_mirrored = false;  // for the kernel alone; see kernel::Move
    bool is_managed = false;   // either side, whose pages may have to move
};

class Batch {
  public:
    bool empty() const { return parameters_.count == 0; }
    bool has_room_for(const Part& part) const;

    // False if the part's list cannot be put on the GPU.
    bool add(Gpu& gpu, Lane& lane, const Part& part, bool writes_beyond_gpu);

    kernel::Header& header() { return parameters_.header; }
    std::int64_t duration() const { return duration_; }  // at the slowest, given room

    // Lays the parameters out for the smallest kernel that holds them, and returns its index.
    std::size_t finish(Direction direction);
    void clear();

  private:
    using Parameters = kernel::Moves<4096>;

    std::size_t size() const;
    void add_move(const Gpu& gpu, const Part& part, kernel::Move move, std::uint64_t inner_size);
    void add_level(std::uint64_t count, std::int64_t stride);

    Parameters parameters_{};
    std::uint16_t level_count_ = 0;
    std::int64_t duration_ = 0;
};

}  // namespace mlc::transfer
