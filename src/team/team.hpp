// The ranks of one communicator, all on this node, as they go through its reductions in step.
// A rank that declines a call waits for nobody.
#pragma once

#include "team/segment.hpp"
#include "transfer/kernels/reduce.hpp"

namespace mlc::team {

constexpr std::size_t kMostRanks = transfer::kernel::kMostSources;

// What a rank tells the others, once.
struct Introduction {
    SegmentName segment;
    std::uint64_t first_step = 0;
    std::uint64_t seat = 0;
};

// One thread uses it at a time.
class Team {
  public:
    // Its waits call `progress`, since a rank may need this one's messages before it can come.
    explicit Team(void (*progress)());
    ~Team();
    Team(const Team&) = delete;
    Team& operator=(const Team&) = delete;

    const Introduction& introduction() const { return introduction_; }
    void meet(std::span<const Introduction> all, std::size_t rank);

    std::size_t rank() const { return rank_; }
    std::size_t size() const { return size_; }
    Segment& segment_of(std::size_t rank) const { return *members_[rank].segment; }

    // A rank that cannot reach the others' memory declines every call.
    bool is_able() const { return is_able_; }
    void give_up() { is_able_ = false; }

    // Each call has two votes, and then any number of steps. The votes are true on all ranks or on
    // none. The first gathers the offers.
    [[nodiscard]] bool vote(const Offer& offer);
    std::span<const Offer> offers() const { return {offers_.data(), size_}; }
    [[nodiscard]] bool vote();
    void arrive();
    void await_others();

    // Call the first before the last step, and the second after it.
    void note_failure();
    bool has_failed_anywhere() const;

    // Before the votes have ended, this declines the call.
    void end_call();

  private:
    struct Member {
        std::uint64_t step() const { return seat->step.load() - first_step; }

        Segment* segment;
        Seat* seat;
        std::uint64_t first_step;
    };

    std::span<const Member> members() const { return {members_.data(), size_}; }
    bool has_anyone_left() const;

    void (*progress_)();
    Introduction introduction_;
    Seat* seat_ = nullptr;
    std::array<Member, kMostRanks> members_{};
    std::array<Offer, kMostRanks> offers_;
    std::size_t size_ = 0;
    std::size_t rank_ = 0;
    std::uint64_t step_ = 0;  // counted from the team's start
    bool is_able_ = false;
};

}  // namespace mlc::team
