// Allocations, frees and teardowns, alone and within each other.
#include <sys/wait.h>
#include <unistd.h>

#include <latch>

#include "track/fixture.hpp"

namespace mlc::track::test {
namespace {

using enum State;

class Calls : public Track {
  protected:
    Listener listener;
};

using Allocations = Calls;

TEST_F(Allocations, OneThatIsSeenTwiceIsAnnouncedOnce) {
    note(driver.at(allocate()));
    EXPECT_EQ(listener.heard(), "alloc 1");
}

TEST_F(Allocations, ALookupThatComesFirstCostsNeitherTheEventNorTheOwner) {
    void* const module = handle(7);
    const Allocation made = driver.create({.origin = MLC_ORIGIN_VARIABLE});
    look_up(made.range.begin);
    EXPECT_EQ(listener.heard(), "");
    note(made, module);
    destroy_owners({&module, 1}, succeeds());
    EXPECT_EQ(listener.heard(), "alloc 1, free 1");
}

TEST_F(Allocations, WhatWasAtTheAddressEndsFirst) {
    allocate();
    allocate();
    driver.destroy_context(handle(1));
    allocate({.length = 2 * kLength});
    EXPECT_EQ(listener.heard(), "alloc 1, alloc 2, late free 1, late free 2, alloc 3");
}

TEST_F(Allocations, GraphMemoryRaisesOnlyItsFree) {
    const Address base = allocate({.origin = MLC_ORIGIN_GRAPH});
    EXPECT_FALSE(is_promised(look_up(base)));
    EXPECT_EQ(count_records(), 0U);
    free_at(base);
    EXPECT_EQ(listener.heard(), "free 1");
}

TEST_F(Allocations, OnlyTheThreadThatUnmappedRaisesTheLateFree) {
    driver.destroy_and_unmap(Range::at(allocate(), kLength));
    on_another_thread([] { allocate({.base = slot(5)}); });
    allocate({.base = slot(6)});
    EXPECT_EQ(listener.heard(), "alloc 1, alloc 2, late free 1, alloc 3");
}

TEST_F(Allocations, AHandlerOfALateFreeMayGetTheSameAddress) {
    allocate();
    listener.on_next_event = [] { EXPECT_EQ(allocate({.context = handle(2)}), slot(0)); };
    release_for_good(handle(1));
    EXPECT_EQ(listener.heard(), "alloc 1, late free 1, alloc 2");
    EXPECT_EQ(state_at(slot(0)), kLive);
}

using Frees = Calls;

TEST_F(Frees, TheEventComesBeforeTheDriversCall) {
    free_allocation(allocate(), Outcome::kFreed, succeeds([&] {
                        EXPECT_EQ(listener.heard(), "alloc 1, free 1");
                        EXPECT_FALSE(is_promised(look_up(slot(0))));
                    }));
    EXPECT_EQ(count_records(), 0U);
}

TEST_F(Frees, AFailedOneAnnouncesTheAllocationAgain) {
    free_allocation(allocate(), Outcome::kFreed, fails());
    EXPECT_EQ(listener.heard(), "alloc 1, free 1, alloc 1");
}

TEST_F(Frees, AFailedOneThatUnmappedIsChecked) {
    free_allocation(allocate(), Outcome::kFreed,
                    fails([] { driver.destroy_and_unmap(Range::at(slot(0), kLength)); }));
    EXPECT_EQ(listener.heard(), "alloc 1, free 1");
    EXPECT_EQ(count_records(), 0U);
}

TEST_F(Frees, AnInnerOrUnknownAddressEndsNothing) {
    free_at(allocate() + 8);
    free_at(slot(3));
    EXPECT_EQ(listener.heard(), "alloc 1");
    EXPECT_EQ(state_at(slot(0)), kLive);
}

TEST_F(Frees, MemoryOlderThanTheHooksIsAnnounced) {
    free_at(driver.create({}).range.begin);
    EXPECT_EQ(listener.heard(), "free 1");
}

TEST_F(Frees, NestedHooksRaiseOneEvent) {
    free_allocation(allocate(), Outcome::kFreed, succeeds([] { free_at(slot(0)); }));
    EXPECT_EQ(listener.heard(), "alloc 1, free 1");
    EXPECT_EQ(count_records(), 0U);
}

TEST_F(Frees, ASuccessorKeepsItsRecord) {
    free_allocation(allocate(), Outcome::kFreed, succeeds([] {
                        driver.destroy(slot(0));
                        on_another_thread([] { allocate(); });
                    }));
    EXPECT_EQ(listener.heard(), "alloc 1, free 1, alloc 2");
    EXPECT_EQ(peek(slot(0)).id, 2U);
}

TEST_F(Frees, AQueuedOneLeavesNothingToBelieve) {
    free_allocation(allocate(), Outcome::kQueued, succeeds());
    EXPECT_FALSE(is_promised(look_up(slot(0))));
    driver.destroy(slot(0));
    EXPECT_EQ(look_up(slot(0)).kind, MLC_KIND_HOST);
    EXPECT_EQ(count_records(), 0U);
    EXPECT_EQ(listener.heard(), "alloc 1, free 1");
}

TEST_F(Frees, OneThatFailsBecauseItsHandlerFreedTheBufferRevivesNothing) {
    allocate();
    listener.on_next_event = [] { free_at(slot(0)); };
    free_at(slot(0));
    EXPECT_EQ(listener.heard(), "alloc 1, free 1");
    EXPECT_EQ(look_up(slot(0)).kind, MLC_KIND_HOST);
}

// Two calls enter their hooks in order, and the first returns before the second reaches the driver.
void overlap(const std::function<void(Action)>& first, const std::function<void(Action)>& second) {
    std::latch second_has_entered(1);
    std::latch first_has_returned(1);
    std::jthread thread;
    first([&] {
        thread = std::jthread(second, [&] {
            second_has_entered.count_down();
            first_has_returned.wait();
        });
        second_has_entered.wait();
    });
    first_has_returned.count_down();
}

void really_free_slot_0(const Action& pause) {
    free_allocation(slot(0), Outcome::kFreed, succeeds([&] {
                        pause();
                        driver.destroy(slot(0));
                    }));
}

TEST_F(Frees, OneThatOverlapsAFailingOneStillEndsTheRecord) {
    allocate();
    overlap([](const Action& pause) { free_allocation(slot(0), Outcome::kFreed, fails(pause)); },
            really_free_slot_0);
    EXPECT_EQ(listener.heard(), "alloc 1, free 1, alloc 1, late free 1");
    EXPECT_EQ(look_up(slot(0)).kind, MLC_KIND_HOST);
}

TEST_F(Frees, AnImportEndsWithItsLastClose) {
    note(driver.at(allocate({.origin = MLC_ORIGIN_IPC_IMPORT})));
    free_allocation(slot(0), Outcome::kFreed, succeeds());
    EXPECT_EQ(listener.heard(), "alloc 1");
    free_at(slot(0));
    EXPECT_EQ(listener.heard(), "free 1");
}

TEST_F(Frees, ALookupThatOvertakesAnImportsHookIsNoOpen) {
    const Allocation import = driver.create({.origin = MLC_ORIGIN_IPC_IMPORT});
    look_up(slot(0));
    note(import);
    really_free_slot_0([&] { EXPECT_EQ(listener.heard(), "alloc 1, free 1"); });
    EXPECT_EQ(listener.heard(), "");
}

TEST_F(Frees, AnImportThatWasAlsoOpenedUnseenComesBack) {
    free_allocation(allocate({.origin = MLC_ORIGIN_IPC_IMPORT}), Outcome::kFreed, succeeds());
    EXPECT_EQ(listener.heard(), "alloc 1, free 1, alloc 1");
}

TEST_F(Frees, AnImportThatIsOpenedDuringItsCloseStays) {
    free_allocation(allocate({.origin = MLC_ORIGIN_IPC_IMPORT}), Outcome::kFreed,
                    succeeds([] { on_another_thread([] { note(driver.at(slot(0))); }); }));
    EXPECT_EQ(listener.heard(), "alloc 1, free 1, alloc 1");
    EXPECT_EQ(state_at(slot(0)), kLive);
}

TEST_F(Frees, TwoClosesOfAnImportMayReachTheDriverInEitherOrder) {
    note(driver.at(allocate({.origin = MLC_ORIGIN_IPC_IMPORT})));
    really_free_slot_0(
        [] { on_another_thread([] { free_allocation(slot(0), Outcome::kFreed, succeeds()); }); });
    EXPECT_EQ(listener.heard(), "alloc 1, free 1, alloc 1, late free 1");
    EXPECT_EQ(look_up(slot(0)).kind, MLC_KIND_HOST);
}

TEST_F(Frees, AnUnmapEndsEachMappingInItsRange) {
    allocate({.origin = MLC_ORIGIN_VMM});
    driver.create({.origin = MLC_ORIGIN_VMM, .base = slot(2)});
    allocate({.origin = MLC_ORIGIN_VMM, .base = slot(3)});
    free_mappings({slot(0), slot(3)}, succeeds());
    EXPECT_EQ(listener.heard(), "alloc 1, alloc 3, free 1, free 2");
    EXPECT_EQ(count_records(), 1U);
}

TEST_F(Frees, AnUnmapThatOverlapsAFailingOneStillEndsTheRecord) {
    const Range range = Range::at(allocate({.origin = MLC_ORIGIN_VMM}), kLength);
    free_mappings(range, fails([&] {
                      on_another_thread(
                          [&] { free_mappings(range, [] { return driver.destroy(slot(0)); }); });
                  }));
    EXPECT_EQ(listener.heard(), "alloc 1, free 1");
    EXPECT_EQ(look_up(slot(0)).kind, MLC_KIND_HOST);
}

using Teardowns = Calls;

TEST_F(Teardowns, AModuleEndsItsOwnVariablesAndAsksAboutThoseOfUnknownOwners) {
    void* const module = handle(7);
    allocate({.origin = MLC_ORIGIN_VARIABLE, .owner = module});
    allocate({.origin = MLC_ORIGIN_VARIABLE, .owner = handle(8)});
    allocate({.origin = MLC_ORIGIN_VARIABLE});
    allocate();
    listener.heard();
    destroy_owners({&module, 1}, succeeds([] { driver.destroy(slot(2)); }));
    EXPECT_EQ(listener.heard(), "free 1, late free 3");
    EXPECT_EQ(driver.id_checks, 1U);
}

TEST_F(Teardowns, AFreeHandlerMayAskWhereTheVariableIs) {
    void* const module = handle(7);
    allocate({.origin = MLC_ORIGIN_VARIABLE, .owner = module});
    listener.on_next_event = [&] { note(driver.at(slot(0)), module); };
    destroy_owners({&module, 1}, succeeds());
    EXPECT_EQ(listener.heard(), "alloc 1, free 1");
    EXPECT_EQ(count_records(), 0U);
}

TEST_F(Teardowns, ALibraryMayTakeAnyModuleWithIt) {
    allocate({.origin = MLC_ORIGIN_VARIABLE, .owner = handle(7)});
    allocate({.origin = MLC_ORIGIN_VARIABLE, .owner = handle(8)});
    destroy_library(handle(9), succeeds([] { driver.destroy(slot(1)); }));
    EXPECT_EQ(listener.heard(), "alloc 1, alloc 2, late free 2");
}

TEST_F(Teardowns, APoolsBlocksOutliveItAndItsImportsMayNot) {
    for (int i = 0; i < 3; ++i) allocate({.origin = MLC_ORIGIN_POOL, .owner = handle(7)});
    const Address import = allocate({.origin = MLC_ORIGIN_POOL_IMPORT, .owner = handle(7)});
    listener.heard();
    destroy_pool(handle(7), succeeds([&] { driver.destroy(import); }));
    EXPECT_EQ(listener.heard(), "late free 4");
    EXPECT_EQ(driver.id_checks, 2U);
}

TEST_F(Teardowns, AContextAnnouncesItsBuffersFirstAndAsksAboutOneOfTheOthers) {
    allocate({.context = handle(2)});
    for (int i = 0; i < 100; ++i) allocate();
    listener.heard();
    destroy_context(handle(2), succeeds([&] { EXPECT_EQ(listener.heard(), "free 1"); }));
    EXPECT_EQ(driver.id_checks, 1U);
    EXPECT_EQ(count_records(), 100U);
}

TEST_F(Teardowns, AFailedOneAnnouncesTheAllocationsAgain) {
    allocate();
    destroy_context(handle(1), fails());
    EXPECT_EQ(listener.heard(), "alloc 1, free 1, alloc 1");
}

TEST_F(Teardowns, AHandlerThatKeepsAllocatingDoesNotHoldUpAContextsEnd) {
    allocate();
    Listener frees(MLC_EVENT_FREE);
    bool has_ended = false;
    Action replace = [&] {
        if (has_ended || driver.all().size() == kSlots / 2) return;
        allocate();
        frees.on_next_event = replace;
    };
    frees.on_next_event = replace;
    destroy_context(handle(1), succeeds([&] {
                        driver.destroy_context(handle(1));
                        has_ended = true;
                    }));
    EXPECT_EQ(frees.heard(), "free 1, late free 2");
}

TEST_F(Teardowns, AReleaseThatIsNotTheLastAsksNothing) {
    allocate();
    driver.descriptions = 0;
    release_one_reference([] { EXPECT_EQ(look_up(slot(0)).id, 1U); });
    EXPECT_EQ(driver.descriptions + driver.id_checks, 0U);
}

TEST_F(Teardowns, NoRecordIsBelievedDuringTheLastRelease) {
    allocate();
    allocate();
    release_for_good(handle(1), [] { EXPECT_EQ(look_up(slot(1)).kind, MLC_KIND_HOST); });
    EXPECT_EQ(listener.heard(), "alloc 1, alloc 2, late free 1, late free 2");
    EXPECT_FALSE(mode().bypassed);
}

TEST_F(Teardowns, ANewContextWithTheOldHandleKeepsItsBuffers) {
    allocate();
    release_for_good(handle(1), [] { on_another_thread([] { allocate({.base = slot(5)}); }); });
    EXPECT_EQ(listener.heard(), "alloc 1, alloc 2, late free 1");
    EXPECT_EQ(state_at(slot(5)), kLive);
}

// The allocating thread may hold a lock that the handler takes.
TEST_F(Teardowns, ALateFreeStaysOnTheReleasingThreadWhenItsAddressIsReusedWithoutAnUnmapping) {
    allocate();
    std::jthread allocator;
    Listener frees(MLC_EVENT_FREE);
    release_for_good(handle(1), [&] {
        allocator = std::jthread([] { allocate({.context = handle(2)}); });
        while (peek(slot(0)).id == 1 && state_at(slot(0)) == kLive) std::this_thread::yield();
    });
    allocator.join();
    EXPECT_EQ(frees.thread_of_last_free, std::this_thread::get_id());
    EXPECT_EQ(peek(slot(0)).id, 2U);
}

TEST_F(Teardowns, AnAllocationStopsWaitingForALateFreeThatWaitsForIt) {
    allocate();
    release_for_good(handle(1),
                     [] { on_another_thread([] { allocate({.context = handle(2)}); }); });
    EXPECT_EQ(listener.heard(), "alloc 1, alloc 2, late free 1");
    EXPECT_EQ(state_at(slot(0)), kLive);
}

TEST_F(Teardowns, AnAnswerFromBeforeAnotherTeardownIsAskedAgain) {
    allocate();
    FakeDriver::after_id_check = [] { on_another_thread([] { release_for_good(handle(1)); }); };
    release_for_good(handle(2));
    EXPECT_EQ(listener.heard(), "alloc 1, late free 1");
}

TEST_F(Teardowns, ARecordThatIsRevivedDuringOneIsChecked) {
    allocate();
    overlap([](const Action& pause) { free_allocation(slot(0), Outcome::kFreed, fails(pause)); },
            [](const Action& pause) {
                destroy_context(handle(1), succeeds([&] {
                                    pause();
                                    driver.destroy_context(handle(1));
                                }));
            });
    EXPECT_EQ(listener.heard(), "alloc 1, free 1, alloc 1, late free 1");
}

TEST_F(Teardowns, AForkedChildFinishesWhatAnotherThreadHadBegun) {
    allocate();
    allocate({.context = handle(2)});
    const auto child_is_sound = [] {
        {
            const Lock lock(state_lock);
            event::forget_other_threads();
            abandon_calls_of_other_threads();
        }
        return count_records() == 1 && !mode().bypassed && state_at(slot(1)) == kLive;
    };
    int status = -1;
    destroy_context(handle(1), succeeds([&] {
                        on_another_thread([&] {
                            const pid_t child = fork();
                            if (child == 0) _exit(child_is_sound() ? 0 : 1);
                            waitpid(child, &status, 0);
                        });
                    }));
    EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace mlc::track::test
