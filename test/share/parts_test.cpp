// The parts that need neither a driver nor a peer.
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <vector>

#include "base/sorted_table.hpp"
#include "memlocus.h"
#include "share/board.hpp"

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
            ASSERT_TRUE(round == 0 || !seen.lists(stamp));
            stamp = stamp_of_object(++count);
            ASSERT_TRUE(!seen.lists(stamp) && own.post(stamp));
        }
    }
    for (const Stamp stamp : live) ASSERT_TRUE(seen.lists(stamp));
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
        EXPECT_TRUE(board.lists(colliding(index)));
    }
    board.withdraw(colliding(1));
    EXPECT_TRUE(board.post(colliding(next)));
    EXPECT_FALSE(board.lists(colliding(1)));
    board.unmap();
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
