// Lookups, regions and replays, in each mode.
#include "cache/arena.hpp"
#include "support/needs.hpp"
#include "track/fixture.hpp"

namespace mlc::track::test {
namespace {

using enum State;

unsigned questions() { return driver.descriptions.exchange(0) + driver.id_checks.exchange(0); }

using Lookups = Track;

TEST_F(Lookups, OnlyAMissInTheTerritoryAsksTheDriver) {
    driver.create({});
    EXPECT_EQ(look_up(kHostMemory).kind, MLC_KIND_HOST);
    EXPECT_EQ(questions(), 0U);
    for (int i = 0; i < 2; ++i) EXPECT_TRUE(is_promised(look_up(slot(1) - 1)));
    EXPECT_EQ(questions(), 1U);
    for (int i = 0; i < 2; ++i) EXPECT_EQ(look_up(slot(1)).kind, MLC_KIND_HOST);
    EXPECT_EQ(questions(), 2U);
}

TEST_F(Lookups, WhereAFreeMayGoUnseenNoRecordIsBelieved) {
    for (const Mode mode : {kReloc, kNoHooks}) {
        set_mode(mode);
        EXPECT_FALSE(is_promised(look_up(allocate())));
        driver.destroy(slot(0));
        EXPECT_EQ(look_up(slot(0)).kind, MLC_KIND_HOST);
    }
}

TEST_F(Lookups, AnAnswerIsKeptUnlessItsOwnFreeOverlappedIt) {
    driver.create({});
    driver.create({});
    FakeDriver::after_describe = [] { free_at(slot(1)); };
    EXPECT_TRUE(is_promised(look_up(slot(0))));
    EXPECT_EQ(state_at(slot(0)), kLive);

    driver.create({});
    FakeDriver::after_describe = [] { free_at(slot(1)); };
    EXPECT_FALSE(is_promised(look_up(slot(1))));
    EXPECT_EQ(state_at(slot(1)), kRemoved);
}

TEST_F(Lookups, AnAnswerThatATeardownOverlappedIsNotKept) {
    driver.create({});
    FakeDriver::after_describe = [] { on_another_thread([] { release_for_good(handle(1)); }); };
    look_up(slot(0));
    EXPECT_EQ(count_records(), 0U);
}

TEST_F(Lookups, AFreeEntersTheDriverAfterAnEarlierDescription) {
    driver.create({});
    std::jthread freer;
    FakeDriver::after_describe = [&] {
        freer = std::jthread([] { free_at(slot(0)); });
        while (state_at(slot(0)) != kFreeing) std::this_thread::yield();
        for (int i = 0; i < 100; ++i) std::this_thread::yield();
        EXPECT_TRUE(driver.at(slot(0)).exists());
    };
    look_up(slot(0));
    freer.join();
    EXPECT_EQ(count_records(), 0U);
}

TEST_F(Lookups, ADriverThatFailsGivesUnknownAndNoRecord) {
    driver.is_failing = true;
    EXPECT_EQ(look_up(allocate()).kind, MLC_KIND_UNKNOWN);
    EXPECT_EQ(count_records(), 0U);
}

TEST_F(Lookups, ARangeIsOneAllocationOrAllHost) {
    allocate({.base = slot(1)});
    allocate({.base = slot(2)});
    const auto extent = [](Range range) { return check_extent(look_up(range.begin), range); };
    for (const Mode mode : {kBistro, kReloc, kNoHooks}) {
        set_mode(mode);
        EXPECT_EQ(extent({slot(1), slot(2)}), MLC_OK);
        EXPECT_EQ(extent({slot(3), slot(6)}), MLC_OK);
        EXPECT_EQ(extent({slot(1), slot(3)}), MLC_ERR_RANGE_SPANS);
        EXPECT_EQ(extent({slot(0), slot(6)}), MLC_ERR_RANGE_MIXED);
    }
}

using LazyRecords = Track;

TEST_F(LazyRecords, AnUnobservedPairAsksNothing) {
    const Address base = allocate({.origin = MLC_ORIGIN_POOL});
    EXPECT_EQ(count_records(), 0U);
    free_at(base);
    EXPECT_EQ(questions(), 0U);
}

TEST_F(LazyRecords, AListenerForFreesHearsOfThem) {
    Listener listener(MLC_EVENT_FREE);
    free_at(allocate({.origin = MLC_ORIGIN_POOL}));
    EXPECT_EQ(listener.heard(), "free 1");
}

TEST_F(LazyRecords, OneSurvivesAFailedFree) {
    free_allocation(allocate({.origin = MLC_ORIGIN_POOL}), Outcome::kQueued, fails());
    EXPECT_EQ(Listener(kAllocsAndFrees, MLC_SUBSCRIBE_REPLAY).heard(), "replayed alloc 1");
}

TEST_F(LazyRecords, OneIsReplayedEvenWhereAnOutdatedRecordIsInItsWay) {
    set_mode(kReloc);
    driver.destroy(allocate({.base = slot(1)}));
    allocate({.origin = MLC_ORIGIN_POOL, .length = 2 * kLength});
    EXPECT_EQ(Listener(kAllocsAndFrees, MLC_SUBSCRIBE_REPLAY).heard(), "replayed alloc 2");
}

using Replays = Track;

TEST_F(Replays, TerritoryComesFirstAndRegionsLast) {
    const mlc_region_t region = register_range(Range::at(allocate(), kLength));
    Listener listener(MLC_EVENT_TERRITORY_GAIN | MLC_EVENT_ALLOC | MLC_EVENT_REGION_BEGIN,
                      MLC_SUBSCRIBE_REPLAY);
    EXPECT_EQ(listener.heard(), "replayed gain, replayed alloc 1, replayed region begin");
    deregister_region(region);
}

TEST_F(Replays, WhatChangesMeanwhileIsHeardOnceOrNotAtAll) {
    allocate();
    allocate();
    Listener listener(kAllocsAndFrees, MLC_SUBSCRIBE_REPLAY, [] {
        free_at(slot(1));
        allocate({.base = slot(5)});
    });
    EXPECT_EQ(listener.heard(), "replayed alloc 1, alloc 3");
}

TEST_F(Replays, ASubscriptionInAUsedSlotHearsEverything) {
    allocate();
    for (int i = 0; i < 2; ++i) {
        EXPECT_EQ(Listener(kAllocsAndFrees, MLC_SUBSCRIBE_REPLAY).heard(), "replayed alloc 1");
    }
}

TEST_F(Replays, ALateFreeIsNotForThoseWhoseReplayCouldNotFindIt) {
    allocate();
    std::optional<Listener> listener;
    release_for_good(handle(1), [&] {
        on_another_thread([] { allocate({.context = handle(2)}); });
        listener.emplace(kAllocsAndFrees, MLC_SUBSCRIBE_REPLAY);
    });
    EXPECT_EQ(listener->heard(), "replayed alloc 2");
}

using Regions = Track;

TEST_F(Regions, OneVouchesForItsRecordsInEveryMode) {
    for (const Mode mode : {kBistro, kReloc, kNoHooks}) {
        set_mode(mode);
        const Allocation made = driver.create({});
        const mlc_region_t region = register_range(made.range);
        questions();
        EXPECT_EQ(look_up(made.range.begin).id, made.id);
        EXPECT_EQ(questions(), 0U);
        EXPECT_EQ(deregister_region(region), MLC_OK);
        EXPECT_EQ(deregister_region(region), MLC_ERR_STALE_HANDLE);
    }
}

TEST_F(Regions, OneDoesNotVouchWhileAContextEnds) {
    for (const Mode mode : {kBistro, kReloc}) {
        set_mode(mode);
        const mlc_region_t region = register_range(Range::at(allocate(), kLength));
        release_for_good(handle(1), [] { EXPECT_EQ(look_up(slot(0)).kind, MLC_KIND_HOST); });
        EXPECT_EQ(deregister_region(region), MLC_OK);
    }
}

TEST_F(Regions, OneExpiresAfterAFreeButNotAFailedOne) {
    const mlc_region_t region = register_range(Range::at(allocate(), kLength));
    Listener listener;
    free_allocation(slot(0), Outcome::kFreed, fails());
    EXPECT_FALSE(region_info(region)->expired);
    free_at(slot(0));
    EXPECT_TRUE(region_info(region)->expired);
    EXPECT_EQ(deregister_region(region), MLC_OK);
    EXPECT_EQ(listener.heard(), "free 1, alloc 1, free 1, region end");
}

TEST_F(Regions, TheHandlerOfOnesEndMayDeregisterIt) {
    const mlc_region_t region = register_range(Range::at(allocate(), kLength));
    Listener listener(MLC_EVENT_REGION_END, 0, [&] {
        EXPECT_EQ(deregister_region(region), MLC_OK);
        EXPECT_TRUE(region_info(region));
    });
    free_at(slot(0));
    EXPECT_FALSE(region_info(region));
}

TEST_F(Regions, ARefusedOneLeavesNoRecordThatNothingWatches) {
    driver.create({.origin = MLC_ORIGIN_GRAPH});
    mlc_region_t region{};
    EXPECT_EQ(register_region({{slot(0), slot(2)}, "", MLC_KIND_UNKNOWN, false}, region),
              MLC_ERR_RANGE_MIXED);
    EXPECT_EQ(count_records(), 0U);
}

TEST_F(Regions, NoUnwatchedRecordOutlastsAnExpiredOne) {
    allocate();
    driver.create({.origin = MLC_ORIGIN_GRAPH});
    const mlc_region_t region = register_range({slot(0), slot(2)});
    free_at(slot(0));
    deregister_region(region);
    driver.destroy(slot(1));
    EXPECT_EQ(look_up(slot(1)).kind, MLC_KIND_HOST);
}

TEST_F(Regions, MemoryThatIsFreedByAnotherAddressLosesItsRecordWithItsRegion) {
    const Allocation alias = driver.create({.origin = MLC_ORIGIN_REGISTERED, .cacheable = false});
    deregister_region(register_range(alias.range));
    driver.destroy(alias.range.begin);
    EXPECT_EQ(look_up(alias.range.begin).kind, MLC_KIND_HOST);
}

TEST_F(Regions, HostMemoryThatATeardownUnpinsDuringRegistrationReadsAsHost) {
    const Range range = driver.create({.origin = MLC_ORIGIN_REGISTERED, .base = kHostMemory}).range;
    FakeDriver::after_describe = [] { on_another_thread([] { release_for_good(handle(1)); }); };
    const mlc_region_t region = register_range(range);
    EXPECT_EQ(look_up(kHostMemory).kind, MLC_KIND_HOST);
    EXPECT_EQ(region_info(region)->kind, MLC_KIND_HOST);
    deregister_region(region);
}

TEST_F(Regions, MemoryStaysPinnedUntilTheLastRegionThatAskedHasGone) {
    for (const Mode mode : {kBistro, kReloc, kNoHooks}) {
        set_mode(mode);
        const mlc_region_t outer = register_range(Range::at(kHostMemory, kLength), true);
        const mlc_region_t inner = register_range(Range::at(kHostMemory, 4096), true);
        deregister_region(outer);
        EXPECT_EQ(look_up(kHostMemory).kind, MLC_KIND_PINNED);
        deregister_region(inner);
        EXPECT_TRUE(driver.all().empty());
        EXPECT_EQ(count_records(), 0U);
    }
}

TEST_F(Regions, WhatTheProgramPinnedStaysPinned) {
    allocate({.origin = MLC_ORIGIN_REGISTERED, .base = kHostMemory});
    deregister_region(register_range(Range::at(kHostMemory, kLength), true));
    EXPECT_TRUE(driver.at(kHostMemory).exists());
}

using Strays = Track;
FIXTURE_NEEDS(Strays, .own_process = true);

TEST_F(Strays, AnAllocationOutsideTheTerritoryEndsAllTrustInIt) {
    Listener listener(MLC_EVENT_TERRITORY_GAIN | MLC_EVENT_ALLOC);
    allocate({.base = kHostMemory});
    EXPECT_EQ(listener.heard(), "gain, alloc 1");
    EXPECT_EQ(look_up(driver.create({.base = kHostMemory + kLength}).range.begin).id, 2U);
}

using OutOfMemory = Track;
FIXTURE_NEEDS(OutOfMemory, .own_process = true);

TEST_F(OutOfMemory, AnswersStayRightAndFreesAreStillAnnounced) {
    {
        const Lock lock(state_lock);
        for (std::size_t bytes = std::size_t{1} << 30; bytes != 0; bytes /= 2) {
            while (arena::take(bytes) != 0) continue;
        }
    }
    Listener listener(MLC_EVENT_FREE);
    allocate({.origin = MLC_ORIGIN_REGISTERED, .base = kHostMemory});
    EXPECT_EQ(count_records(), 0U);
    EXPECT_EQ(look_up(kHostMemory).kind, MLC_KIND_PINNED);
    EXPECT_FALSE(is_promised(look_up(kHostMemory)));
    free_at(kHostMemory);
    EXPECT_EQ(listener.heard(), "free 1");
}

}  // namespace
}  // namespace mlc::track::test
