// The parts that need neither a driver nor a peer.
#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <random>
#include <vector>

#include "base/sorted_table.hpp"
#include "memlocus.h"
#include "share/board.hpp"
#include "share/ranks.hpp"

namespace mlc::share {
namespace {

TEST(Board, HoldsTheMostExportsHoweverManyHaveEnded) {
    Descriptor file;
    Board own = Board::create(file);
    Board seen = Board::map(file.get());
    ASSERT_TRUE(own && seen);
    std::vector<Stamp> live(MLC_MAX_EXPORTS);
    std::uint64_t count = 0;
    for (int round = 0; round < 6; ++round) {  // more stamps than it has slots
        for (Stamp& stamp : live) {
            if (round != 0) own.withdraw(stamp);
            ASSERT_TRUE(round == 0 || seen.state_of(stamp) == Board::State::kEnded);
            stamp = stamp_of_object(++count);
            ASSERT_TRUE(seen.state_of(stamp) == Board::State::kAbsent && own.post(stamp));
        }
    }
    for (const Stamp stamp : live) ASSERT_TRUE(seen.state_of(stamp) == Board::State::kLive);
    own.unmap();
    seen.unmap();
}

TEST(Board, RefusesAStampRatherThanDisplaceALiveOne) {
    Descriptor file;
    Board board = Board::create(file);
    const auto colliding = [](Stamp index) { return index << 32; };
    Stamp next = 1;
    while (next < 1000 && board.post(colliding(next))) ++next;
    ASSERT_LT(next, 1000U);
    for (Stamp index = 1; index < next; ++index) {
        EXPECT_EQ(board.state_of(colliding(index)), Board::State::kLive);
    }
    board.withdraw(colliding(1));
    EXPECT_TRUE(board.post(colliding(next)));
    EXPECT_EQ(board.state_of(colliding(1)), Board::State::kAbsent);
    board.unmap();
}

using Variables = std::map<std::string, std::string>;

// With `changes` made to `variables`, and no others set.
Ranks ranks_under(const Variables& variables, Variables changes = {}) {
    changes.insert(variables.begin(), variables.end());
    std::vector<std::string> lines;
    std::vector<char*> pointers;
    lines.reserve(changes.size());
    for (const auto& [name, value] : changes) {
        pointers.push_back(lines.emplace_back(name).append("=").append(value).data());
    }
    pointers.push_back(nullptr);
    char** const before = std::exchange(environ, pointers.data());
    const Ranks ranks = Ranks::from_launcher();
    environ = before;
    return ranks;
}

Variables open_mpi() {
    return {{"OMPI_COMM_WORLD_LOCAL_RANK", "1"},
            {"OMPI_COMM_WORLD_LOCAL_SIZE", "3"},
            {"PMIX_NAMESPACE", "job"}};
}

Variables slurm() {
    return {{"SLURM_JOB_ID", "7"},
            {"SLURM_STEP_ID", "0"},
            {"SLURM_NODEID", "2"},
            {"SLURM_LOCALID", "0"},
            {"SLURM_STEP_TASKS_PER_NODE", "4(x3),2,1"}};
}

TEST(Ranks, OpenMpisAgreeOnNamesWithinAJobOnly) {
    const Ranks ranks = ranks_under(open_mpi());
    EXPECT_EQ(ranks.own, 1U);
    EXPECT_EQ(ranks.count, 3U);
    EXPECT_NE(ranks.name_of(0), ranks.name_of(1));
    EXPECT_EQ(ranks_under(open_mpi(), {{"OMPI_COMM_WORLD_LOCAL_RANK", "0"}}).name_of(1),
              ranks.name_of(1));
    EXPECT_NE(ranks_under(open_mpi(), {{"PMIX_NAMESPACE", "other"}}).name_of(1), ranks.name_of(1));
    EXPECT_EQ(ranks_under(open_mpi(), slurm()).count, 3U);
}

TEST(Ranks, SlurmsAreCountedForThisNode) {
    EXPECT_EQ(ranks_under(slurm()).own, 0U);
    EXPECT_EQ(ranks_under(slurm()).count, 4U);
    EXPECT_EQ(ranks_under(slurm(), {{"SLURM_NODEID", "3"}}).count, 2U);
    EXPECT_NE(ranks_under(slurm(), {{"SLURM_STEP_ID", "1"}}).job, ranks_under(slurm()).job);
}

TEST(Ranks, AreUnknownWhereTheLauncherIsUnclear) {
    EXPECT_FALSE(ranks_under({}).own);
    EXPECT_FALSE(ranks_under(open_mpi(), {{"PMIX_NAMESPACE", ""}}).own);
    for (const char* size : {"", "1", "3x", "-3", "5000", "99999999999"}) {
        EXPECT_FALSE(ranks_under(open_mpi(), {{"OMPI_COMM_WORLD_LOCAL_SIZE", size}}).own) << size;
    }
    for (const char* tasks : {"", "4(x2)", "4(x3", "4(x)", "(x3)", "4,4,1", "4,,4"}) {
        EXPECT_FALSE(ranks_under(slurm(), {{"SLURM_STEP_TASKS_PER_NODE", tasks}}).own) << tasks;
    }
    EXPECT_FALSE(ranks_under(slurm(), {{"SLURM_HET_SIZE", "2"}}).own);
}

struct Row {
    Address key;
    std::size_t length;
};

TEST(SortedTable, AgreesWithAMultimapAsItGrows) {
    SortedTable<Row> table;
    std::multimap<Address, std::size_t> expected;
    std::minstd_rand random(1);
    for (std::size_t step = 0; step < 5000; ++step) {
        const Address key = random() % 500;
        Row* const found = table.find(key);
        ASSERT_EQ(found != nullptr, expected.contains(key));
        if (found != nullptr && random() % 3 == 0) {
            table.erase(found);
            expected.erase(expected.lower_bound(key));
        } else {
            ASSERT_EQ(table.insert({key, step})->length, step);
            expected.emplace(key, step);
        }
    }
    table.erase_if([](const Row& row) { return row.key % 7 == 0; });
    std::erase_if(expected, [](const auto& pair) { return pair.first % 7 == 0; });
    EXPECT_TRUE(std::ranges::equal(table, expected, [](const Row& row, const auto& pair) {
        return row.key == pair.first && row.length == pair.second;
    }));
}

TEST(SortedTable, FindsExactlyTheRowsThatARangeTouches) {
    SortedTable<Row> table;
    EXPECT_EQ(table.containing(10), nullptr);
    for (const Address key : {40, 10, 20}) table.insert({key, 10});
    EXPECT_EQ(table.overlapping({19, 21}).size(), 2U);
    EXPECT_EQ(table.overlapping({0, 100}).size(), 3U);
    EXPECT_TRUE(table.overlapping({30, 40}).empty());
    EXPECT_EQ(table.containing(29), table.find(20));
    EXPECT_EQ(table.containing(50), nullptr);
    table.erase(table.overlapping({15, 25}));
    EXPECT_EQ(table.begin()->key, 40U);
}

}  // namespace
}  // namespace mlc::share
