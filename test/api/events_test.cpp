// Subscriptions, with the driver's entries patched.
#include <atomic>
#include <deque>
#include <latch>
#include <map>
#include <thread>

#include "api/fixture.hpp"

namespace mlc::test {
namespace {

using Events = Api;
FIXTURE_NEEDS(Events, .modes = kBistro);
using EventsSim = Api;
FIXTURE_NEEDS(EventsSim, .modes = kBistro);

TEST_F(Events, HandlersRunByPriorityThenByAge) {
    std::string order;
    const auto noting = [&](int priority, char name) {
        return Listener::Wish{MLC_EVENT_ALLOC, 0, priority,
                              [&order, name](auto&) { order += name; }};
    };
    const Listener c(noting(5, 'c')), a(noting(-1, 'a')), d(noting(5, 'd')), b(noting(0, 'b'));
    cuda.cuMemFree_v2(allocate(100));
    EXPECT_EQ(order, "abcd");
}

TEST_F(Events, AReusedAddressIsFreedFirstAndGetsANewId) {
    const Listener listener;
    const DevicePointer base = allocate_async(1000);
    cuda.cuMemFreeAsync(base, nullptr);
    ASSERT_EQ(allocate_async(1000), base);
    cuda.cuMemFreeAsync(base, nullptr);
    ASSERT_EQ(listener.story(base), "AFAF");
    const auto heard = listener.heard();
    EXPECT_EQ(heard[0].id, heard[1].id);
    EXPECT_NE(heard[1].id, heard[2].id);
}

TEST_F(Events, AFailedFreeAnnouncesTheBufferAgain) {
    const Listener listener;
    const DevicePointer base = allocate(1000);
    const std::uint64_t id = query(base).info.id;
    EXPECT_NE(cuda.cuMemFree_v2.attempt(base + 8), 0);
    EXPECT_EQ(listener.story(base), "A");
    EXPECT_NE(cuda.cuMemFreeHost.attempt(as_pointer(base)), 0);
    EXPECT_EQ(listener.story(base), "AFA");
    EXPECT_EQ(query(base).info.id, id);
    cuda.cuMemFree_v2(base);
    EXPECT_NE(cuda.cuMemFree_v2.attempt(base), 0);
    EXPECT_EQ(listener.story(base), "AFAF");
}

TEST_F(Events, NoFreeEventIsPromisedOnceItHasBeenRaised) {
    const auto is_promised = [](DevicePointer base) {
        return (query(base).info.capabilities & MLC_CAP_CACHEABLE) != 0;
    };
    const Listener listener({.events = MLC_EVENT_FREE, .react = [&](const mlc_event_t& event) {
                                 EXPECT_FALSE(is_promised(tools::as_address(event.base)));
                             }});
    for (const DevicePointer base : {allocate(1000), allocate_async(1000)}) {
        cuda.cuMemFreeAsync(base, nullptr);
        EXPECT_EQ(listener.story(base), "F");
        EXPECT_FALSE(is_promised(base));
    }
    cuda.cuCtxSynchronize();
}

TEST_F(Events, FreeingGraphMemoryByNameRaisesItsEvent) {
    for (const std::uint32_t events : {+MLC_EVENT_FREE, MLC_EVENT_ALLOC | MLC_EVENT_FREE}) {
        const Listener listener({events});
        tools::Stream stream = nullptr;
        tools::Handle graph = nullptr;
        tools::Handle executable = nullptr;
        DevicePointer first = 0;
        DevicePointer second = 0;
        cuda.cuStreamCreate(&stream, tools::kStreamNonBlocking);
        cuda.cuStreamBeginCapture_v2(stream, tools::kCaptureThreadLocal);
        cuda.cuMemAllocAsync(&first, 1000, stream);
        cuda.cuMemAllocAsync(&second, 1000, stream);
        cuda.cuStreamEndCapture(stream, &graph);
        cuda.cuGraphInstantiateWithFlags(&executable, graph, 0);
        cuda.cuGraphLaunch(executable, stream);
        cuda.cuStreamSynchronize(stream);

        cuda.cuMemFree_v2(first);
        cuda.cuMemFreeAsync(second, stream);
        EXPECT_EQ(listener.story(first), "F");
        EXPECT_EQ(listener.story(second), "F");
        cuda.cuStreamSynchronize(stream);
        cuda.cuGraphExecDestroy(executable);
        cuda.cuGraphDestroy(graph);
        cuda.cuStreamDestroy_v2(stream);
    }
}

TEST_F(EventsSim, AHandlerThatThrowsEndsTheProcessWithAMessage) {
    const auto throw_and_catch = [&] {
        const Listener listener({.react = [](const mlc_event_t&) { throw std::exception(); }});
        try {
            allocate(1000);
        } catch (const std::exception&) {
            _exit(0);
        }
    };
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_DEATH(throw_and_catch(), "an event handler threw an exception");
}

TEST_F(EventsSim, AThreadIsCancelledOnlyAfterItsHandlerHasReturned) {
    bool returned = false;
    const Listener listener({.events = MLC_EVENT_ALLOC, .react = [&](const mlc_event_t&) {
                                 pthread_cancel(pthread_self());
                                 pthread_testcancel();
                                 returned = true;
                             }});
    DevicePointer base = 0;
    std::jthread([&] {
        cuda.cuCtxSetCurrent(primary);
        base = allocate(1000);
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    }).join();
    if (!returned) _exit(EXIT_FAILURE);  // ending the subscription would wait for ever
    cuda.cuMemFree_v2(base);
}

TEST_F(Events, ReplayTellsOfWhatIsLiveAndOfTheTerritory) {
    const DevicePointer plain = allocate(1000);
    const DevicePointer never_looked_up = allocate_async(2000);
    const DevicePointer gone = allocate(1000);
    cuda.cuMemFree_v2(gone);
    const Listener without;
    const Listener with(
        {MLC_EVENT_ALLOC | MLC_EVENT_FREE | MLC_EVENT_TERRITORY_GAIN, MLC_SUBSCRIBE_REPLAY});
    cuda.cuMemFree_v2(plain);
    cuda.cuMemFreeAsync(never_looked_up, nullptr);

    EXPECT_EQ(with.story(plain), "rF");
    EXPECT_EQ(with.story(never_looked_up), "rF");
    EXPECT_EQ(with.story(gone), "");
    EXPECT_EQ(without.story(plain), "F");
    EXPECT_TRUE(std::ranges::any_of(with.heard(), [&](const Listener::Heard& event) {
        return event.type == MLC_EVENT_TERRITORY_GAIN && plain - event.base < event.length;
    }));
}

TEST_F(Events, ReplayAmidChurnTellsEachAllocationOnceAndBeforeItsFree) {
    std::atomic<bool> done{false};
    std::latch started(2);
    const auto churn = [&] {
        cuda.cuCtxSetCurrent(primary);
        std::deque<DevicePointer> live;
        while (live.size() < 50) live.push_back(allocate_async(512));
        for (started.count_down(); !live.empty(); live.pop_front()) {
            if (!done) live.push_back(allocate_async(512));
            cuda.cuMemFreeAsync(live.front(), nullptr);
        }
    };
    std::jthread first(churn), second(churn);
    started.wait();
    for (int round = 0; round < 30; ++round) {
        const Listener listener(
            {.flags = MLC_SUBSCRIBE_REPLAY, .react = [](const mlc_event_t& event) {
                 if (event.flags != 0) std::this_thread::yield();
             }});
        mlc_unsubscribe(listener.handle);
        std::map<std::uint64_t, std::string> stories;
        for (const auto& event : listener.heard()) {
            stories[event.id] += event.type == MLC_EVENT_ALLOC ? 'A' : 'F';
        }
        EXPECT_GE(stories.size(), 1U);
        for (const auto& [id, story] : stories) EXPECT_TRUE(story == "A" || story == "AF") << story;
    }
    done = true;
}

TEST_F(Events, TerritoryComesBeforeAnAllocationAndGoesAfterIt) {
    const Listener listener({0xf});
    const DevicePointer base = allocate(std::size_t{512} << 20);
    cuda.cuMemFree_v2(base);
    std::vector<int> types;
    for (const auto& event : listener.heard()) {
        if (base - event.base < event.length) types.push_back(event.type);
    }
    EXPECT_EQ(types, (std::vector<int>{MLC_EVENT_TERRITORY_GAIN, MLC_EVENT_ALLOC, MLC_EVENT_FREE,
                                       MLC_EVENT_TERRITORY_LOSS}));
}

TEST_F(Events, AHandlerMayCallCudaAndMemlocus) {
    DevicePointer nested = 0;
    const Listener listener({.react = [&](const mlc_event_t& event) {
        EXPECT_EQ(query(tools::as_address(event.base)).info.id, event.info->id);
        if (event.type == MLC_EVENT_ALLOC && event.length == 1000) nested = allocate(2000);
        if (event.type == MLC_EVENT_FREE && event.length == 1000) cuda.cuMemFree_v2(nested);
    }});
    const DevicePointer base = allocate(1000);
    cuda.cuMemFree_v2(base);
    EXPECT_EQ(listener.story(nested), "AF");
    EXPECT_EQ(kind(base), MLC_KIND_HOST);  // the handler's lookup did not revive it
}

TEST_F(Events, AHandlerMayEndItselfAndThoseStillToCome) {
    const Listener later({.priority = 1});
    const Listener first({.react = [&](const mlc_event_t& event) {
        EXPECT_EQ(mlc_unsubscribe(event.subscription), MLC_OK);
        EXPECT_EQ(mlc_unsubscribe(later.handle), MLC_OK);
    }});
    cuda.cuMemFree_v2(allocate(1000));
    EXPECT_EQ(first.heard().size(), 1U);
    EXPECT_EQ(later.heard().size(), 0U);
}

TEST_F(Events, UnsubscribingWaitsForCallsOnOtherThreads) {
    std::latch entered(1);
    std::atomic<bool> left{false};
    const Listener listener({.events = MLC_EVENT_ALLOC, .react = [&](const mlc_event_t&) {
                                 entered.count_down();
                                 for (int i = 0; i < 20000; ++i) std::this_thread::yield();
                                 left = true;
                             }});
    const std::jthread other([&] {
        cuda.cuCtxSetCurrent(primary);
        cuda.cuMemFree_v2(allocate(1000));
    });
    entered.wait();
    EXPECT_EQ(mlc_unsubscribe(listener.handle), MLC_OK);
    EXPECT_TRUE(left);
}

TEST_F(Events, TwoHandlersMayEndEachOtherAtOnce) {
    std::latch both_inside(2);
    mlc_subscription_t handles[2]{};
    const auto ending = [&](std::size_t length, int other) {
        return Listener::Wish{MLC_EVENT_ALLOC, 0, 0, [&, length, other](const mlc_event_t& event) {
                                  if (event.length != length) return;
                                  both_inside.arrive_and_wait();
                                  EXPECT_EQ(mlc_unsubscribe(handles[other]), MLC_OK);
                              }};
    };
    const Listener zero(ending(1000, 1)), one(ending(2000, 0));
    handles[0] = zero.handle;
    handles[1] = one.handle;
    const std::jthread other([&] {
        cuda.cuCtxSetCurrent(primary);
        cuda.cuMemFree_v2(allocate(2000));
    });
    cuda.cuMemFree_v2(allocate(1000));
}

TEST_F(Events, AStaleHandleIsRefusedEvenWhenItsSlotIsReused) {
    const mlc_subscription_t stale = Listener().handle;
    const Listener successor;
    EXPECT_EQ(mlc_unsubscribe(stale), MLC_ERR_STALE_HANDLE);
    EXPECT_EQ(mlc_unsubscribe({}), MLC_ERR_STALE_HANDLE);
    EXPECT_EQ(mlc_unsubscribe(successor.handle), MLC_OK);
}

TEST_F(Events, BadRequestsAndOneTooManyAreRefused) {
    const mlc_subscription_attr_t good{
        sizeof good, [](auto*, void*) {}, nullptr, MLC_EVENT_FREE, 0, 0};
    mlc_subscription_t handle{};
    const auto status_with = [&](auto change) {
        mlc_subscription_attr_t attr = good;
        change(attr);
        return mlc_subscribe(&attr, &handle);
    };
    EXPECT_EQ(status_with([](auto& attr) { attr.struct_size = 0; }), MLC_ERR_INVALID_ARGUMENT);
    EXPECT_EQ(status_with([](auto& attr) { attr.handler = nullptr; }), MLC_ERR_INVALID_ARGUMENT);
    EXPECT_EQ(status_with([](auto& attr) { attr.events = 0; }), MLC_ERR_INVALID_ARGUMENT);
    EXPECT_EQ(status_with([](auto& attr) { attr.events = 1U << 30; }), MLC_ERR_INVALID_ARGUMENT);
    EXPECT_EQ(status_with([](auto& attr) { attr.flags = 1U << 30; }), MLC_ERR_INVALID_ARGUMENT);
    const std::vector<Listener> all(MLC_MAX_SUBSCRIPTIONS);
    EXPECT_EQ(mlc_subscribe(&good, &handle), MLC_ERR_LIMIT);
    EXPECT_EQ(handle.value, 0U);
}

TEST_F(Events, OnlyTheLastFinalizeEndsSubscriptionsAndLookupsGoOn) {
    const Listener listener;
    mlc_init();
    mlc_finalize();
    const DevicePointer base = allocate(1000);
    mlc_finalize();
    EXPECT_EQ(kind(base), MLC_KIND_DEVICE);
    cuda.cuMemFree_v2(base);
    EXPECT_EQ(kind(base), MLC_KIND_HOST);
    EXPECT_EQ(listener.story(base), "A");

    const mlc_subscription_attr_t attr{
        sizeof attr, [](auto*, void*) {}, nullptr, MLC_EVENT_FREE, 0, 0};
    mlc_subscription_t handle{};
    EXPECT_EQ(mlc_subscribe(&attr, &handle), MLC_ERR_NOT_INITIALIZED);
}

}  // namespace
}  // namespace mlc::test
