// Where copies are queued: a stream for kernels, and one for the copy engines. Threads have a lane
// each, as long as there are enough. All of this needs an InContext.
#pragma once

#include <atomic>

#include "base/shared.hpp"
#include "cuda/abi.hpp"
#include "transfer/batch.hpp"
#include "transfer/kernels/reduce.hpp"

namespace mlc::transfer {

class Lane {
  public:
    static constexpr std::size_t kTicketSpacing = 128;

    struct alignas(2 * kCacheLine) Pinned {
        std::uint64_t flag;     // the sequence number of the last launch that has ended
        std::uint64_t gave_up;  // likewise, of one that has left work undone
        kernel::Ticket ticket;
    };

    // Holds the lane, and gathers parts into launches. The last is made when it ends.
    class Launcher {
      public:
        Launcher(Gpu& gpu, Lane& lane, Direction direction, Launches& launches);
        ~Launcher();
        Launcher(const Launcher&) = delete;
        Launcher& operator=(const Launcher&) = delete;

        // False if no kernel can move it now.
        bool add(const Part& part, bool writes_beyond_gpu);

      private:
        void launch();

        Gpu& gpu_;
        Lane& lane_;
        Direction direction_;
        Launches& launches_;
        std::int64_t patience_ = 0;
        bool is_open_;
    };

    enum class Progress : std::uint8_t { kRunning, kDone, kRevoked, kFailed };

    // Launches it, and waits. It counts as revoked if it may have left work undone.
    Progress reduce(Gpu& gpu, kernel::Reduction& reduction);

    // Revokes the launches once their deadline has passed. Unless they are kRunning, they will
    // touch no buffer again. This one needs no InContext.
    Progress poll(Gpu& gpu, Launches& launches);

    Progress wait(Gpu& gpu, Launches& launches);

    // False while revoked launches have yet to find room, and for a while after a revocation. The
    // context must be alive.
    bool expects_room() const;

    // Null if it cannot be made.
    cuda::Stream engine_stream();

  private:
    bool open(Gpu& gpu);
    bool make_room(Gpu& gpu);
    bool launch(Gpu& gpu, cuda::Handle kernel, kernel::Header& header, std::int64_t duration,
                std::int64_t patience, Launches& launches);
    bool write_ticket(std::size_t bytes);
    bool revoke(Gpu& gpu);
    std::uint64_t ended() const { return __atomic_load_n(&pinned_->flag, __ATOMIC_ACQUIRE); }

    std::atomic<cuda::Stream> engine_stream_{};
    Shared<std::uint32_t> generation_;
    Shared<std::uint64_t> last_revoked_;
    Shared<std::int64_t> pause_end_;

    // The lock guards the rest. The first three never change once there is a stream.
    Mutex lock_;
    cuda::Stream kernel_stream_ = nullptr;
    Pinned* pinned_ = nullptr;
    Address ticket_ = 0;
    std::uint64_t launched_ = 0;
    std::uint32_t groups_ = 0;   // in all launches
    std::int64_t expected_ = 0;  // when the last launch would end at the slowest, given room
    std::int64_t pause_ = 0;
    bool is_broken_ = false;
    Batch batch_;
};

}  // namespace mlc::transfer
