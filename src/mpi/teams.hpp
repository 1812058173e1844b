// Which calls the ranks of a communicator vote on. Every rank must decide that alike, whatever its
// buffers are.
#pragma once

#include "mpi/call.hpp"
#include "team/team.hpp"

namespace mlc::mpi {

// Call these round MPI_Init, and the last once no call can follow.
void publish_proof();
void begin_teams();
void end_teams();

// An attribute's callback may reduce on the communicator that is being freed, whose team may have
// gone by then on some ranks. So no call on it is voted on while one of these lives.
class EndingCommunicator {
  public:
    explicit EndingCommunicator(const void* its_handle);
    ~EndingCommunicator();
    EndingCommunicator(const EndingCommunicator&) = delete;
    EndingCommunicator& operator=(const EndingCommunicator&) = delete;

    static bool is_so(Handle communicator);

    const Handle handle;

  private:
    const EndingCommunicator* outer_;
};

constexpr std::uint64_t kShortestVoted = 16 << 10;  // bytes of input

// All that a short reduction of host memory pays.
template <class Words>
[[gnu::always_inline]] inline bool may_be_voted_on(const Entry& entry, const Words& words) {
    constexpr Count kLongestElement = 16;
    const bool is_scattered = entry.pattern == Pattern::kReduceScatter;
    if (entry.form != kBlocking || (entry.pattern != Pattern::kReduce &&
                                    entry.pattern != Pattern::kAllreduce && !is_scattered)) {
        return false;
    }
    const Slot slot = entry.signature.buffers[0].count;
    if (!slot) return true;
    const Count count = entry.is_large ? static_cast<Count>(words[slot.index])
                                       : static_cast<int>(words[slot.index]);
    return count >= static_cast<Count>(kShortestVoted / kLongestElement /
                                       (is_scattered ? team::kMostRanks : 1));
}

// A rank's part in the vote on one call. It must end before the call goes on to the MPI.
class Vote {
  public:
    explicit Vote(const Call& call) {
        if (may_be_voted_on(call.entry, call.arguments)) open(call);
    }
    ~Vote() { end(); }
    Vote(const Vote&) = delete;
    Vote& operator=(const Vote&) = delete;

    // Null if there is no vote.
    team::Team* team() const { return team_; }

    std::uint64_t size() const { return size_; }  // of the input
    Range own_part() const { return own_part_; }  // of the result, if this rank gets any

    void end() {
        if (team_ != nullptr) team_->end_call();
        team_ = nullptr;
    }

  private:
    void open(const Call& call);

    team::Team* team_ = nullptr;
    std::uint64_t size_ = 0;
    Range own_part_;
};

}  // namespace mlc::mpi
