#include "team/plan.hpp"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace mlc::team {
namespace {

std::vector<Offer> draw_offers(std::mt19937& random) {
    constexpr std::uint64_t kSizes[] = {16 << 10, 300'004, 2 << 20, 5'000'000, 130 << 20};
    std::vector<Offer> offers(2 + random() % 15);
    const std::uint64_t size = kSizes[random() % std::size(kSizes)];
    const auto pattern = random() % 3;
    const bool has_turns = random() % 2 == 0;
    for (std::size_t rank = 0; rank < offers.size(); ++rank) {
        const Range scattered{size * rank / offers.size(), size * (rank + 1) / offers.size()};
        offers[rank] = {
            .size = size,
            .wanted = pattern == 0 ? scattered : Range{0, pattern == 1 || rank == 1 ? size : 0},
            .input = {.id = random() % 2},
            .output = {.id = random() % 2},
            .card = {.name = random() % 3, .multiprocessors = 132},
            .takes_turns = has_turns && random() % 4 != 0,
            .is_in_place = random() % 3 == 0};
    }
    return offers;
}

TEST(Plans, SharedOutPartsCoverEachPieceOnce) {
    std::mt19937 random(1);
    int shared_out = 0;
    for (int round = 0; round < 2000; ++round) {
        const std::vector<Offer> offers = draw_offers(random);
        const Plan plan(offers);
        if (!plan.is_shared_out()) continue;
        ++shared_out;
        const Range piece{offers[0].size / Plan::kPiece * Plan::kPiece, offers[0].size};
        Address reached = piece.begin;
        for (std::size_t rank = 0; rank < offers.size(); ++rank) {
            const Range part = plan.part_of(rank, piece);
            if (part.empty()) continue;
            ASSERT_EQ(part.begin, reached) << "round " << round;
            reached = part.end;
        }
        ASSERT_EQ(reached, piece.end) << "round " << round;
    }
    EXPECT_GT(shared_out, 500);
}

TEST(Plans, NobodyOverwritesAnInputThatAnotherRankHasYetToRead) {
    std::mt19937 random(2);
    for (int round = 0; round < 2000; ++round) {
        const std::vector<Offer> offers = draw_offers(random);
        const Plan plan(offers);
        for (std::size_t rank = 0; rank < offers.size() && !plan.is_shared_out(); ++rank) {
            if (!offers[rank].is_in_place) continue;
            ASSERT_TRUE(plan.stages_input(rank)) << "round " << round;
            ASSERT_FALSE(plan.stages_in_kernel() && offers[rank].wanted.begin != 0)
                << "round " << round;
        }
    }
}

TEST(Plans, OneRankWorksOnEachGpuWhereRanksTakeTurns) {
    std::vector<Offer> offers(4, {.size = 1 << 20, .wanted = {0, 1 << 20}, .takes_turns = true});
    offers[2].card.name = offers[3].card.name = 1;
    const Plan plan(offers);
    EXPECT_FALSE(plan.stages_in_kernel());
    for (std::size_t rank = 0; rank < offers.size(); ++rank)
        EXPECT_EQ(plan.works(rank), rank % 2 == 0);
}

}  // namespace
}  // namespace mlc::team
