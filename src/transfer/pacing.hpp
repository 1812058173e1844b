// Whether a copy takes the detour through pinned memory, or waits for a turn.
//
// A turn costs as much as a dozen detours, but copies are then quicker until it is lost, and
// nothing tells who has it. So a burst of copies begins with detours, and tries for the turn once
// they have kept the engines busy for as long. Losing the turn shows as a pause, which ends the
// burst. If the turn had not paid by then, the next try is put off.
#pragma once

#include <algorithm>
#include <cstdint>

namespace mlc::transfer {

// All times are in nanoseconds.
class Pacing {
  public:
    static constexpr std::int64_t kTurn = 150'000;

    // `cost` is that of this copy's detour.
    constexpr bool takes_detour(std::int64_t now, std::int64_t cost) {
        const std::int64_t idle = std::max<std::int64_t>(now - busy_until_, 0);
        if (wants_turn_ && idle > kPause) end_burst(now);
        busy_until_ += idle;
        load_ = std::max<std::int64_t>(load_ - 2 * idle, 0);
        if (load_ >= kTurn && now >= next_try_) wants_turn_ = true;
        if (wants_turn_) {
            spared_ += cost;
            return false;
        }
        load_ = std::min(load_ + cost, 2 * kTurn);
        busy_until_ += cost;
        return true;
    }

  private:
    static constexpr std::int64_t kPause = 2 * kTurn / 3;
    static constexpr std::int64_t kDelay = 6 * kTurn;

    constexpr void end_burst(std::int64_t now) {
        wants_turn_ = spared_ >= kTurn;
        if (!wants_turn_) next_try_ = now + kDelay;
        load_ = spared_ = 0;
    }

    bool wants_turn_ = false;
    std::int64_t load_ = 0;  // it rises while detours keep the engines busy two thirds of the time
    std::int64_t spared_ = 0;  // by the burst's copies that took none
    std::int64_t busy_until_ = 0;
    std::int64_t next_try_ = 0;
};

}  // namespace mlc::transfer
