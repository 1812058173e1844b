// The cache's protocol at its narrowest moments, which the simulated driver can hold open.
#include <array>
#include <optional>
#include <thread>

#include "api/fixture.hpp"

namespace mlc::test {
namespace {

using OrderingSim = Api;
FIXTURE_NEEDS(OrderingSim, .modes = kBistro);

std::uint64_t driver_calls() { return SIM(calls)(nullptr); }

TEST_F(OrderingSim, AWarmLookupMakesNoDriverCall) {
    // Not from malloc: a sanitizer's heap grows into a reserve that looks like the driver's.
    static std::array<char, 30000> heap;
    cuda.cuMemHostRegister_v2(&heap[10000], 10000, 0);
    const DevicePointer host = tools::as_address(heap.data());
    const DevicePointer plain = allocate(1000);
    const DevicePointer pooled = allocate_async(1000);
    kind(pooled);

    const std::uint64_t before = driver_calls();
    for (const DevicePointer address : {host + 9900, host + 10000, plain + 900, pooled + 900}) {
        EXPECT_EQ(query(address, 100).info.kind, kind(address));
    }
    EXPECT_EQ(driver_calls(), before);
    cuda.cuMemHostUnregister(&heap[10000]);
    cuda.cuMemFree_v2(plain);
    cuda.cuMemFree_v2(pooled);
}

TEST_F(OrderingSim, AnUnobservedAsyncPairMakesNoCallOfOurs) {
    const std::uint64_t before = driver_calls();
    cuda.cuMemFreeAsync(allocate_async(1000), nullptr);
    EXPECT_EQ(driver_calls(), before + 2);
}

TEST_F(OrderingSim, ARecordIsRetractedBeforeTheDriverTakesTheMemoryBack) {
    const DevicePointer base = allocate(1000);
    const DevicePointer neighbour = allocate(1000);
    mlc_kind_t just_before = MLC_KIND_UNKNOWN;
    mlc_kind_t just_after = MLC_KIND_UNKNOWN;
    auto before = [&] { just_before = kind(base); };
    auto after = [&] { just_after = kind(base); };
    SIM(before)("cuMemFree_v2", call<decltype(before)>, &before);
    SIM(after)("cuMemFree_v2", call<decltype(after)>, &after);
    cuda.cuMemFree_v2(base);
    EXPECT_EQ(just_before, MLC_KIND_DEVICE);
    EXPECT_EQ(just_after, MLC_KIND_HOST);
    EXPECT_EQ(kind(base), MLC_KIND_HOST);
    cuda.cuMemFree_v2(neighbour);
}

TEST_F(OrderingSim, ALookupDuringTheFreeOfUnrecordedMemoryIsNotKept) {
    const DevicePointer base = allocate_async(1000);
    auto look = [&] { EXPECT_EQ(kind(base), MLC_KIND_DEVICE); };
    SIM(before)("cuMemFreeAsync", call<decltype(look)>, &look);
    cuda.cuMemFreeAsync(base, nullptr);
    EXPECT_EQ(kind(base), MLC_KIND_HOST);
}

TEST_F(OrderingSim, AListenerForFreesAloneHearsOfUnrecordedMemory) {
    const Listener listener({MLC_EVENT_FREE});
    const DevicePointer base = allocate_async(1000);
    cuda.cuMemFreeAsync(base, nullptr);
    ASSERT_EQ(listener.story(base), "F");
    EXPECT_EQ(listener.heard().back().length, 1000U);
}

TEST_F(OrderingSim, AnAnswerFetchedAcrossAFreeIsNotKept) {
    const DevicePointer base = allocate_async(1000);
    auto free_meanwhile = [&] { cuda.cuMemFreeAsync(base, nullptr); };
    SIM(after)("cuPointerGetAttributes", call<decltype(free_meanwhile)>, &free_meanwhile);
    EXPECT_EQ(kind(base), MLC_KIND_DEVICE);
    EXPECT_EQ(kind(base), MLC_KIND_HOST);
}

TEST_F(OrderingSim, AnAddressReusedBeforeItsFreeReturnsKeepsItsNewRecord) {
    const Listener listener;
    const DevicePointer base = allocate_async(1000);
    auto reuse = [&] { EXPECT_EQ(allocate_async(700), base); };
    SIM(after)("cuMemFreeAsync", call<decltype(reuse)>, &reuse);
    cuda.cuMemFreeAsync(base, nullptr);
    const std::uint64_t before = driver_calls();
    EXPECT_EQ(query(base).info.length, 700U);
    EXPECT_EQ(driver_calls(), before);
    cuda.cuMemFreeAsync(base, nullptr);
    EXPECT_EQ(listener.story(base), "AFAF");
}

// Runs `meanwhile` when a recorded buffer under a region has been freed, but its free has not yet
// returned, and another buffer has been given its memory from a lower address.
class OverlapSim : public Api {
  protected:
    static constexpr std::size_t kLength = 1024;

    void while_the_free_returns(std::function<void()> meanwhile) {
        const DevicePointer below = allocate_async(kLength);
        old = allocate_async(kLength);
        ASSERT_EQ(old, below + kLength);
        ASSERT_EQ(mlc_register(as_pointer(old), kLength, nullptr, &old_region), MLC_OK);
        cuda.cuMemFreeAsync(below, nullptr);
        auto reuse = [&] {
            successor = allocate_async(3 * kLength);
            ASSERT_EQ(successor, below);
            meanwhile();
        };
        SIM(after)("cuMemFreeAsync", call<decltype(reuse)>, &reuse);
        cuda.cuMemFreeAsync(old, nullptr);
    }
    ~OverlapSim() override {
        mlc_deregister(old_region);
        cuda.cuMemFreeAsync.attempt(successor, nullptr);
    }

    DevicePointer old = 0;
    DevicePointer successor = 0;
    mlc_region_t old_region{};
};
FIXTURE_NEEDS(OverlapSim, .modes = kBistro);

TEST_F(OverlapSim, AReplayTellsOfTheSuccessor) {
    std::string story;
    while_the_free_returns(
        [&] { story = Listener({.flags = MLC_SUBSCRIBE_REPLAY}).story(successor); });
    EXPECT_EQ(story, "r");
}

TEST_F(OverlapSim, TheSuccessorIsNotInTheOldRegion) {
    while_the_free_returns([&] { EXPECT_EQ(query(old).info.region.value, 0U); });
}

TEST_F(OverlapSim, TheSuccessorsRegionsOweNothingToTheOldOne) {
    mlc_region_t inside{};
    mlc_region_t across{};
    while_the_free_returns([&] {
        EXPECT_EQ(mlc_register(as_pointer(old), 100, nullptr, &inside), MLC_OK);
        EXPECT_EQ(mlc_register(as_pointer(old + 500), kLength, nullptr, &across), MLC_OK);
    });
    EXPECT_EQ(query(old).info.region.value, inside.value);
    mlc_deregister(inside);
    mlc_deregister(across);
}

TEST_F(OrderingSim, AReplayWhoseListenerLeavesKeepsNoOldAnswer) {
    const DevicePointer base = allocate_async(1000);
    auto replace = [&] {
        cuda.cuMemFreeAsync(base, nullptr);
        cuda.cuMemFreeAsync(allocate_async(1000), nullptr);  // the listener hears this, and leaves
        EXPECT_EQ(allocate_async(700), base);
    };
    SIM(after)("cuPointerGetAttributes", call<decltype(replace)>, &replace);
    const Listener listener({.flags = MLC_SUBSCRIBE_REPLAY, .react = [](const mlc_event_t& event) {
                                 mlc_unsubscribe(event.subscription);
                             }});
    EXPECT_EQ(query(base).info.length, 700U);
    cuda.cuMemFreeAsync(base, nullptr);
}

TEST_F(OrderingSim, ARegionThatExpiredBeforeASubscriptionDoesNotEndForIt) {
    constexpr std::uint32_t kEvents = MLC_EVENT_REGION_BEGIN | MLC_EVENT_REGION_END;
    const DevicePointer base = allocate(1000);
    mlc_region_t regions[2]{};
    mlc_register(as_pointer(base), 500, nullptr, &regions[0]);
    mlc_register(as_pointer(base + 500), 500, nullptr, &regions[1]);
    std::optional<Listener> late;
    const Listener early({.events = kEvents, .react = [&](const mlc_event_t&) {
                              if (!late)
                                  late.emplace(Listener::Wish{kEvents, MLC_SUBSCRIBE_REPLAY});
                          }});
    cuda.cuMemFree_v2(base);
    ASSERT_EQ(early.heard().size(), 2U);
    EXPECT_EQ(late->heard().size(), 0U);
    for (const mlc_region_t region : regions) mlc_deregister(region);
}

TEST_F(OrderingSim, ALookupThatBeatsTheHookDoesNotCostTheEvent) {
    const DevicePointer neighbour = allocate(1000);
    const DevicePointer base = allocate(1000);
    cuda.cuMemFree_v2(base);
    const Listener listener;
    auto look = [&] { EXPECT_EQ(kind(base), MLC_KIND_DEVICE); };
    SIM(after)("cuMemAlloc_v2", call<decltype(look)>, &look);
    ASSERT_EQ(allocate(1000), base);
    cuda.cuMemFree_v2(base);
    EXPECT_EQ(listener.story(base), "AF");
    cuda.cuMemFree_v2(neighbour);
}

TEST_F(OrderingSim, AReleaseThatLeavesTheContextAliveCostsNoEventAndNoQuery) {
    const DevicePointer base = allocate(1000);
    const Listener listener;
    const std::uint64_t before = SIM(calls)("cuPointerGetAttributes");
    tools::Context again = nullptr;
    cuda.cuDevicePrimaryCtxRetain(&again, 0);
    cuda.cuDevicePrimaryCtxRelease_v2(0);
    EXPECT_EQ(kind(base), MLC_KIND_DEVICE);
    EXPECT_EQ(SIM(calls)("cuPointerGetAttributes"), before);
    EXPECT_EQ(listener.story(base), "");
    cuda.cuMemFree_v2(base);
}

TEST_F(OrderingSim, NoRecordIsBelievedWhileTheLastReleaseIsUnderWay) {
    std::vector<char> heap(10000);
    tools::Context second = nullptr;
    cuda.cuDevicePrimaryCtxRetain(&second, 1);
    cuda.cuCtxSetCurrent(second);
    const Listener listener;
    cuda.cuMemHostRegister_v2(heap.data(), heap.size(), 0);  // its end unmaps nothing
    mlc_kind_t meanwhile = MLC_KIND_UNKNOWN;
    auto look = [&] { meanwhile = mlc_kind(heap.data()); };
    SIM(after)("cuDevicePrimaryCtxRelease_v2", call<decltype(look)>, &look);
    cuda.cuDevicePrimaryCtxRelease_v2(1);
    EXPECT_EQ(meanwhile, MLC_KIND_HOST);
    EXPECT_EQ(listener.story(tools::as_address(heap.data())), "Al");
}

// The other thread's lookup waits for the driver's lock, and the driver then unmaps under that
// lock.
TEST_F(OrderingSim, AMissDoesNotDeadlockWithADriverThatReentersUs) {
    const DevicePointer large = allocate(std::size_t{256} << 20);
    const DevicePointer unseen = allocate_async(1000);
    std::jthread other;
    auto start_a_miss = [&] {
        const std::uint64_t before = SIM(calls)("cuPointerGetAttributes");
        other = std::jthread([&] { EXPECT_EQ(kind(unseen), MLC_KIND_DEVICE); });
        while (SIM(calls)("cuPointerGetAttributes") == before) std::this_thread::yield();
    };
    SIM(while_locked)("cuMemFree_v2", call<decltype(start_a_miss)>, &start_a_miss);
    cuda.cuMemFree_v2(large);
    other.join();
    cuda.cuMemFree_v2(unseen);
}

}  // namespace
}  // namespace mlc::test
