// The host map and the kind table against the maps that they mirror.
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <atomic>
#include <thread>

#include "cache/support.hpp"
#include "support/effort.hpp"

// The reader that memlocus.h inlines runs here against the real map, and its fallback says so.
constexpr int kCalled = -1;
constinit const void* const mlc_host_map_v1 = &mlc::cache::host_map;
int(mlc_is_host)(const void* /*ptr*/, size_t /*length*/) { return kCalled; }

namespace mlc::cache {
namespace {

constexpr Address kChunk = Address{2} << 20;
constexpr Address kGranule = HostMap::kGranule;

Record& insert(Range range, mlc_kind_t kind = MLC_KIND_DEVICE) MLC_REQUIRES(state_lock) {
    Record* record = records.insert({range, 1, nullptr, kind});
    if (record == nullptr) std::abort();
    return *record;
}

bool is_unused(Range range) {
    return records.first_within(range) == nullptr && territory.first_within(range).empty();
}

// Exactly what the table promises, worked out without it.
mlc_kind_t promised_kind(Address address) {
    const Record* record = records.at(address);
    const bool promised = record != nullptr && record->is_visible() &&
                          record->range().contains({align_down(address, 512), (address | 7) + 1});
    return promised ? record->allocation().kind : MLC_KIND_UNKNOWN;
}

void expect_exact(Address address, std::size_t length) {
    EXPECT_EQ(kind_table.kind_at(address), promised_kind(address)) << std::hex << address;

    const Range granules{align_down(address, kGranule),
                         align_up(address + std::max<std::size_t>(length, 1), kGranule)};
    const bool host = kMappable.contains(granules) && is_unused(granules);
    const Range block = Range::at(align_down(address, HostMap::kBlock), HostMap::kBlock);
    const bool quick = block.contains(granules) && is_unused(block);
    EXPECT_EQ(host_map.is_host(address, length), host) << std::hex << address << '+' << length;
    EXPECT_EQ(host_map.is_host_block(address, length), quick);
    EXPECT_EQ(mlc_is_host(pointer_to(address), length), quick ? 1 : kCalled);
}

// Makes one random change at or near `range`, and returns what it touched.
Range change(Dice& dice, Range range) MLC_REQUIRES(state_lock) {
    if (dice.below(4) == 0) {
        if (dice.below(3) != 0 || !territory.add(range)) territory.remove(range);
        return range;
    }
    Record* record = records.first_within(range);
    if (record == nullptr) {
        records.insert({range, 1, nullptr, static_cast<mlc_kind_t>(2 + dice.below(3))});
        return range;
    }
    range = record->range();
    if (dice.below(3) != 0) {
        erase(*record);
    } else {
        record->is_visible() ? records.hide(*record) : records.show(*record);
    }
    return range;
}

class FastPath : public testing::Test {
    CleanCache clean_;
};

class FastPathModel : public FastPath, public testing::WithParamInterface<unsigned> {};
INSTANTIATE_TEST_SUITE_P(Seeds, FastPathModel, testing::Values(1U, 2U, 3U));

TEST_P(FastPathModel, SaysAllThatItPromisesAndNoMore) {
    Dice dice(GetParam());
    const Lock lock(state_lock);
    for (int step = 1; step <= 20000 && !HasFailure(); ++step) {
        const Range touched = change(dice, dice.range(step % 200 == 0 ? 35
                                                      : step % 5 == 0 ? 24
                                                                      : 16));
        for (const Address address : dice.probes(touched)) {
            expect_exact(address, dice.below(Address{1} << dice.below(23)));
        }
        if (step % 2000 == 0) {
            EXPECT_TRUE(fast_path_agrees_with_maps(kMappable));
        }
    }
}

TEST_F(FastPath, SaysOnlyWhatIsTrusted) {
    constexpr Address kDevice = Address{21} << 32;
    constexpr Address kHost = kDevice - kChunk;
    const Lock lock(state_lock);
    insert(Range::at(kDevice, 512));
    for (const Trust trust : {Trust::kNothing, Trust::kTerritory, Trust::kRecords}) {
        set_trust(trust);
        EXPECT_EQ(kind_table.kind_at(kDevice) == MLC_KIND_DEVICE, trust == Trust::kRecords);
        EXPECT_EQ(host_map.is_host(kHost, 1), trust != Trust::kNothing);
        EXPECT_EQ(mlc_is_host(pointer_to(kHost), 1), trust != Trust::kNothing ? 1 : kCalled);
        EXPECT_EQ(mlc_is_host(pointer_to(kDevice), 1), kCalled);
    }
}

TEST_F(FastPath, DeclinesRangesThatWrapOrLeaveTheMaps) {
    for (const Range range :
         {Range::at(4096, SIZE_MAX), Range::at(4096, SIZE_MAX - 8), Range::at(kMappable.end - 1, 2),
          Range::at(kMappable.end, 1), Range::at(Address{1} << 63, 1)}) {
        EXPECT_FALSE(host_map.is_host(range.begin, range.length()));
        EXPECT_FALSE(host_map.is_host_block(range.begin, range.length()));
        EXPECT_EQ(mlc_is_host(pointer_to(range.begin), range.length()), kCalled);
    }
}

TEST_F(FastPath, TheCheckerFindsEachKindOfDisagreement) {
    const Range used = Range::at(Address{22} << 32, 1024);
    const Range unused = Range::at(used.begin + 65536, 1024);
    const auto agrees = [&]() MLC_REQUIRES(state_lock) {
        return fast_path_agrees_with_maps(Range::at(used.begin, kChunk));
    };
    const Lock lock(state_lock);
    insert(used);
    EXPECT_TRUE(agrees());

    kind_table.add(unused, MLC_KIND_DEVICE);
    EXPECT_FALSE(agrees());
    kind_table.remove(unused);

    kind_table.remove(used);
    EXPECT_FALSE(agrees());
    kind_table.add(used, MLC_KIND_MANAGED);
    EXPECT_FALSE(agrees());
    kind_table.remove(used);
    kind_table.add(used, MLC_KIND_DEVICE);

    host_map.mark(unused);
    EXPECT_FALSE(agrees());
    host_map.refresh(unused);
    EXPECT_TRUE(agrees());
}

TEST_F(FastPath, AHugeRecordTakesNoLeafButAtItsEnds) {
    const Range range = Range::at((Address{23} << 32) + 512, Address{1} << 30);
    const Lock lock(state_lock);
    ASSERT_TRUE(territory.add(Range::at(Address{23} << 32, Address{4} << 32)));
    const std::size_t before = arena::bytes_taken();
    insert(range);
    EXPECT_LE(arena::bytes_taken() - before, 160U << 10);
    EXPECT_EQ(kind_table.kind_at(range.begin + range.length() / 2), MLC_KIND_DEVICE);
}

// In a process of its own, because the arena is sized once and a shortage is remembered.
[[noreturn, maybe_unused]] void run_short_of_memory() {
    const auto require = [](bool condition) {
        if (!condition) std::abort();
    };
    const Lock lock(state_lock);
    set_trust(Trust::kRecords);

    // More chunks than may have leaves: the last records are left out.
    constexpr Address kBase = Address{40} << 32;
    Address last = kBase;
    for (insert(Range::at(last, 512)); kind_table.kind_at(last) == MLC_KIND_DEVICE;) {
        insert(Range::at(last += kChunk, 512));
    }
    require(arena::bytes_taken() < arena::capacity() / 16);
    // A leaf comes free, and goes to a neighbour of a record that was left out.
    erase(*records.at(kBase));
    insert(Range::at(last + 512, 512), MLC_KIND_MANAGED);
    erase(*records.at(last));
    require(kind_table.kind_at(last + 512) == MLC_KIND_MANAGED);

    // Then the arena itself runs out, with some nodes and records left in the slabs.
    Dice dice(9);
    for (int step = 0; step < 4000; ++step) {
        if (step == 1000) {
            rlimit limit{1, 1};  // so that no more of the arena can be made writable
            require(setrlimit(RLIMIT_DATA, &limit) == 0);
            while (arena::take(kCacheLine) != 0) continue;
        }
        const Range range = dice.range(step % 50 == 0 ? 35 : 22);
        change(dice, range);
        for (const Address address : {range.begin, range.end - 1}) {
            const mlc_kind_t kind = kind_table.kind_at(address);
            require(kind == MLC_KIND_UNKNOWN || kind == promised_kind(address));
            require(!host_map.is_host(address, 1) || is_unused(Range::at(address, 1)));
        }
    }
    // A cell that can have no bitmap is marked as a whole.
    constexpr Address kFresh = Address{77} << 32;
    host_map.mark(Range::at(kFresh, 1));
    require(!host_map.is_host(kFresh, 1) && !host_map.is_host(kFresh + kChunk, 1));
    require(fast_path_agrees_with_maps(kMappable));
    std::_Exit(0);
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // they need more memory
TEST(FastPathDeathTest, IsOnlySlowerWhenMemoryRunsOut) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT(run_short_of_memory(), testing::ExitedWithCode(0), "");
}
#endif

// Each chunk has a kind of its own, and the chunks keep passing their leaves to each other.
TEST_F(FastPath, AReusedLeafNeverGivesAnotherChunksKind) {
    constexpr Address kBase = Address{24} << 32;
    constexpr std::size_t kChunks = 3;
    const auto kind_of = [](std::size_t chunk) { return static_cast<mlc_kind_t>(2 + chunk); };

    std::atomic<long> wrong{0};
    std::atomic<long> hits{0};
    std::jthread reader([&](const std::stop_token& stop) {
        for (std::size_t chunk = 0; !stop.stop_requested(); chunk = (chunk + 1) % kChunks) {
            const mlc_kind_t kind = kind_table.kind_at(kBase + chunk * kChunk);
            if (kind != MLC_KIND_UNKNOWN) ++(kind == kind_of(chunk) ? hits : wrong);
        }
    });
    Dice dice(3);
    for (int step = 0; step < mlc::test::rounds_for(100000) || hits < 1000; ++step) {
        const std::size_t chunk = dice.below(kChunks);
        const Lock lock(state_lock);
        if (Record* old = records.at(kBase + chunk * kChunk)) {
            erase(*old);
        } else {
            insert(Range::at(kBase + chunk * kChunk, 512), kind_of(chunk));
        }
    }
    reader.request_stop();
    reader.join();
    EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace mlc::cache
