// A GPU buffer on its way: the staging that stands in for it in a call, and the copies between
// them.
#pragma once

#include "mpi/buffer.hpp"
#include "transfer/landing.hpp"

namespace mlc::mpi {

using Pieces = SmallVector<transfer::Piece, 8>;

class Hop {
  public:
    // The best way for `buffer`.
    route::Choice choose(const Call& call, stack::Peers peers) const;

    // Chooses it, and takes its staging. Returns why there is none, or null.
    const char* prepare(const Call& call, stack::Peers peers);

    // Puts the staging, if any, in the buffer's place. Returns why it cannot, or null.
    const char* stand_in(Call& call, const BufferSlots& slots);

    // Call it as a persistent operation starts. Staging in host memory is copied by the processor
    // that has the buffer's pages now.
    void follow_pages();

    // Call it each time the operation starts. A buffer that is read waits for the default stream
    // here, as far as stock would, and one that is only written waits before its write-back. Asking
    // takes microseconds, so the hops of one call share `passed`: a GPU whose stream has been
    // passed.
    void follow_default_stream(const transfer::Gpu*& passed);
    bool is_held_back();
    void wait_until_free();

    // For a point-to-point receive, whose staging the MPI only writes.
    void expect_landing();

    // How much it holds, if its status counts so many bytes.
    std::uint64_t bytes_received(std::uint64_t counted, bool is_truncated) const;

    // Adds what the GPU has to copy, and does what the CPU has to do before that. An unpack covers
    // only the first `limit` bytes. False if memory ran out, or the staging has gone.
    [[nodiscard]] bool begin_copy(transfer::Direction direction, std::uint64_t limit,
                                  Pieces& pieces);
    void end_pack();

    route::Choice choice() const { return {way_, reason_}; }
    bool hops() const { return way_ != route::Way::kDirect; }
    bool writes() const;

    // Whether a pack may have to wait long for the default stream, where the buffer could go
    // directly.
    bool has_way_round_wait() const {
        return hops() && survives_unchanged() && is_read() && patience_ == stack::kForEver;
    }
    transfer::Gpu* gpu() const { return gpu_; }  // if it hops

    Buffer buffer;
    bool is_prefilled =
        false;  // the MPI does not say how much it wrote, so all goes there and back

  private:
    route::Message message_of(const Call& call, stack::Peers peers) const;
    const char* set_out(const Call& call);
    bool yields_to_default_stream(const Call& call);
    void go_directly(route::Reason reason);
    bool survives_unchanged() const;
    bool take_staging();
    bool is_read() const;
    std::uint64_t mark() const;
    const char* repack_parts(Call& call, const BufferSlots& slots);

    route::Way way_ = route::Way::kDirect;
    route::Reason reason_{};
    bool has_stock_way_ = false;
    transfer::Gpu* gpu_ = nullptr;
    transfer::Staging staging_;
    transfer::Landing landing_;

    // For a call that must have the real datatype: host memory with the buffer's own layout.
    transfer::Staging image_;
    Address image_base_ = 0;

    stack::Patience patience_{};
    bool is_behind_default_stream_ = false;
    stream::DefaultStream::Point start_;

    SmallVector<Count> arrays_;  // the new displacements and datatypes, which the MPI may keep
};

}  // namespace mlc::mpi
