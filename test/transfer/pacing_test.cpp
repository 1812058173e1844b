#include "transfer/pacing.hpp"

#include <gtest/gtest.h>

#include <utility>

namespace mlc::transfer {
namespace {

constexpr std::int64_t kMicrosecond = 1000;
constexpr std::int64_t kCost = 12 * kMicrosecond;

// Rounds of copies that are asked for at once, on a clock of its own.
struct Traffic {
    int copies;
    std::int64_t pause;          // after each round
    bool loses_turn_each_round;  // to a peer

    // The share of its copies that take the detour.
    double detours(Pacing& pacing, std::int64_t& now, int rounds) const {
        int count = 0;
        for (int round = 0; round < rounds; ++round) {
            std::int64_t end = now;
            bool has_turn = !loses_turn_each_round;
            for (int copy = 0; copy < copies; ++copy, now += 3 * kMicrosecond) {
                const bool takes_detour = pacing.takes_detour(now, kCost);
                count += takes_detour ? 1 : 0;
                if (!takes_detour && !std::exchange(has_turn, true)) end += Pacing::kTurn;
                end += takes_detour ? kCost : 3 * kMicrosecond;
            }
            now = end + pause;
        }
        return static_cast<double>(count) / (rounds * copies);
    }
};

constexpr Traffic kPingPong{1, 18 * kMicrosecond, true};
constexpr Traffic kStencil{6, 400 * kMicrosecond, true};
constexpr Traffic kExchange{2, 2 * kMicrosecond, true};
constexpr Traffic kOneWay{4, 3 * kMicrosecond, false};
constexpr Traffic kLongWindows{64, 500 * kMicrosecond, true};

TEST(Pacings, SuitEachSortOfTrafficWhateverCameBefore) {
    for (const Traffic& before : {kPingPong, kStencil, kExchange, kOneWay, kLongWindows}) {
        const auto share = [&](const Traffic& traffic) {
            Pacing pacing;
            std::int64_t now = 1'000'000'000;
            before.detours(pacing, now, 100);
            traffic.detours(pacing, now, 25);
            return traffic.detours(pacing, now, 1000);
        };
        EXPECT_EQ(share(kPingPong), 1);
        EXPECT_EQ(share(kStencil), 1);
        EXPECT_GT(share(kExchange), 0.95);
        EXPECT_EQ(share(kOneWay), 0);
        EXPECT_EQ(share(kLongWindows), 0);
    }
}

}  // namespace
}  // namespace mlc::transfer
