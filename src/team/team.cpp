#include "team/team.hpp"

#include <sched.h>

#include "base/log.hpp"

namespace mlc::team {
namespace {

// Each call has so many numbers for its steps, so the ranks agree on them whatever became of the
// earlier calls.
constexpr std::uint64_t kStepsOfCall = 1 << 20;

constexpr std::uint64_t end_of_call(std::uint64_t step) {
    return align_down(step, kStepsOfCall) + kStepsOfCall;
}

constinit std::array<std::atomic<bool>, std::tuple_size_v<decltype(Segment::seats)>> is_taken{};

}  // namespace

Team::Team(void (*progress)()) : progress_(progress) {
    Segment* const segment = own_segment();
    for (std::size_t seat = 0; segment != nullptr && seat < is_taken.size(); ++seat) {
        if (is_taken[seat].load() || is_taken[seat].exchange(true)) continue;
        seat_ = &segment->seats[seat];
        introduction_ = {own_segment_name(), seat_->step.load(), seat};
        return;
    }
}

Team::~Team() {
    if (seat_ != nullptr) is_taken[introduction_.seat] = false;
}

void Team::meet(std::span<const Introduction> all, std::size_t rank) {
    rank_ = rank;
    size_ = all.size();
    for (std::size_t index = 0; index < size_; ++index) {
        const Introduction& other = all[index];
        Segment* const segment =
            other.segment != SegmentName{} ? segment_named(other.segment) : nullptr;
        if (segment == nullptr) {
            log(MLC_LOG_INFO,
                "team: reductions go through the host: no shared memory with rank %zu", index);
            return;
        }
        members_[index] = {segment, &segment->seats[other.seat], other.first_step};
    }
    is_able_ = size_ != 0;
}

// Nobody leaves a call that all have voted for, until this rank has made its last step.
bool Team::has_anyone_left() const {
    return std::ranges::any_of(members(),
                               [&](const Member& it) { return it.step() >= end_of_call(step_); });
}

// The offers are copied first, since a rank that has left may be writing its next one.
bool Team::vote(const Offer& offer) {
    seat_->offer = offer;
    arrive();
    await_others();
    for (std::size_t index = 0; index < size_; ++index)
        offers_[index] = members_[index].seat->offer;
    std::atomic_thread_fence(std::memory_order_acquire);
    return !has_anyone_left();
}

bool Team::vote() {
    arrive();
    await_others();
    return !has_anyone_left();
}

void Team::arrive() { seat_->step.store(introduction_.first_step + ++step_); }

void Team::await_others() {
    constexpr int kQuickLooks = 10'000;  // a few microseconds
    int looks = 0;
    for (const Member& member : members()) {
        while (member.step() < step_) {
            if (looks < kQuickLooks) {
                ++looks;
            } else {
                progress_();
                sched_yield();
            }
        }
    }
}

void Team::note_failure() {
    seat_->failed_call.store(introduction_.first_step + end_of_call(step_));
}

bool Team::has_failed_anywhere() const {
    return std::ranges::any_of(members(), [&](const Member& it) {
        return it.seat->failed_call.load() == it.first_step + end_of_call(step_);
    });
}

void Team::end_call() {
    step_ = end_of_call(step_);
    if (seat_ != nullptr) seat_->step.store(introduction_.first_step + step_);
}

}  // namespace mlc::team
