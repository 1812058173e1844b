// Registration, in whatever mode the environment chooses.
#include <thread>

#include "api/fixture.hpp"

namespace mlc::test {
namespace {

constexpr std::size_t kPool = 1 << 20;
constexpr std::uint32_t kRegionEvents = MLC_EVENT_REGION_BEGIN | MLC_EVENT_REGION_END;

class Regions : public Api {
  protected:
    ~Regions() override {
        for (const mlc_region_t region : made_) mlc_deregister(region);
        if (pool != 0) cuda.cuMemFree_v2(pool);
    }

    mlc_status_t attempt(DevicePointer base, std::size_t length, mlc_kind_t stated = {},
                         std::uint32_t flags = 0, const char* name = nullptr) {
        const mlc_region_attr_t attr{sizeof attr, name, stated, flags};
        mlc_region_t region{};
        const mlc_status_t status = mlc_register(as_pointer(base), length, &attr, &region);
        EXPECT_EQ(region.value != 0, status == MLC_OK);
        made_.push_back(region);
        return status;
    }

    mlc_region_t add(DevicePointer base, std::size_t length, std::uint32_t flags = 0,
                     const char* name = nullptr) {
        EXPECT_EQ(attempt(base, length, {}, flags, name), MLC_OK);
        return made_.back();
    }

    static mlc_region_info_t about(mlc_region_t region) {
        auto info = sized<mlc_region_info_t>();
        EXPECT_EQ(mlc_region_get(region, &info), MLC_OK);
        return info;
    }

    static bool frees_are_seen() { return (state().hooks & MLC_HOOKS_BISTRO) != 0; }

    DevicePointer pool = allocate(kPool);
    std::vector<char> heap = std::vector<char>(kPool);
    const DevicePointer host = tools::as_address(heap.data());

  private:
    std::vector<mlc_region_t> made_;
};
using RegionsSim = Regions;

TEST_F(Regions, AQueryNamesTheInnermostRegionAndTheBacking) {
    const mlc_region_t outer = add(pool, kPool, 0, "pool");
    const mlc_region_t block = add(pool + 1000, 500, 0, "block");
    const mlc_info_t info = query(pool + 1100, 400).info;
    EXPECT_EQ(info.region.value, block.value);
    EXPECT_EQ(info.region_base, as_pointer(pool + 1000));
    EXPECT_EQ(info.region_length, 500U);
    EXPECT_EQ(info.base, as_pointer(pool));
    EXPECT_EQ(info.length, kPool);
    EXPECT_EQ(info.offset, 1100U);
    EXPECT_EQ(query(pool + 1100, 401).info.region.value, outer.value);
    EXPECT_STREQ(about(block).name, "block");
    EXPECT_EQ(about(block).kind, MLC_KIND_DEVICE);
    EXPECT_EQ(about(block).parent.value, outer.value);
}

TEST_F(Regions, TheyMayBeRegisteredAndDeregisteredInAnyOrder) {
    const mlc_region_t block = add(pool + 1000, 500);
    const mlc_region_t outer = add(pool, kPool);
    EXPECT_EQ(about(block).parent.value, outer.value);
    EXPECT_EQ(mlc_deregister(outer), MLC_OK);
    EXPECT_EQ(query(pool + 1000).info.region.value, block.value);
    EXPECT_EQ(query(pool).info.region.value, 0U);
    EXPECT_EQ(kind(pool), MLC_KIND_DEVICE);
}

TEST_F(Regions, NestingEndsAtTheStatedDepth) {
    for (std::size_t depth = 1; depth <= MLC_MAX_REGION_DEPTH; ++depth)
        add(pool + depth, 1000 - 2 * depth);
    EXPECT_EQ(attempt(pool + 100, 10), MLC_ERR_LIMIT);
    EXPECT_EQ(attempt(pool, kPool), MLC_ERR_LIMIT);
    EXPECT_EQ(query(pool + 100).info.region_base, as_pointer(pool + MLC_MAX_REGION_DEPTH));
}

TEST_F(Regions, EachMistakeHasItsOwnErrorAndChangesNothing) {
    const mlc_region_t block = add(pool + 1000, 500);
    const Listener listener({kRegionEvents});
    EXPECT_EQ(attempt(0, 100), MLC_ERR_RANGE_NULL);
    EXPECT_EQ(attempt(pool, 0), MLC_ERR_RANGE_EMPTY);
    EXPECT_EQ(attempt(pool, SIZE_MAX), MLC_ERR_RANGE_WRAPS);
    EXPECT_EQ(attempt(pool + 900, 200), MLC_ERR_RANGE_OVERLAPS);
    EXPECT_EQ(attempt(pool + 1400, 200), MLC_ERR_RANGE_OVERLAPS);
    EXPECT_EQ(attempt(pool, 100, MLC_KIND_HOST), MLC_ERR_WRONG_KIND);
    EXPECT_EQ(attempt(host, 100, MLC_KIND_DEVICE), MLC_ERR_WRONG_KIND);
    EXPECT_EQ(attempt(pool, 100, {}, MLC_REGION_PIN), MLC_ERR_WRONG_KIND);
    EXPECT_EQ(attempt(pool + 2000, kPool << 16), MLC_ERR_RANGE_MIXED);
    EXPECT_EQ(attempt(pool, 100, {}, 1U << 20), MLC_ERR_INVALID_ARGUMENT);
    EXPECT_EQ(attempt(pool, 100, {}, 0, std::string(64, 'n').c_str()), MLC_ERR_LIMIT);
    EXPECT_EQ(listener.heard().size(), 0U);
    EXPECT_EQ(query(pool + 1499).info.region.value, block.value);
    EXPECT_EQ(query(pool + 999).info.region.value, 0U);
}

TEST_F(Regions, AStaleOrMadeUpHandleIsRefused) {
    const mlc_region_t first = add(pool, 100);
    EXPECT_EQ(mlc_deregister(first), MLC_OK);
    EXPECT_EQ(mlc_deregister(first), MLC_ERR_STALE_HANDLE);
    for (int i = 0; i < 300; ++i) mlc_deregister(add(pool, 100));
    const mlc_region_t live = add(pool, 100);
    for (const std::uint64_t value : {first.value, live.value + 1, std::uint64_t{0}, UINT64_MAX}) {
        EXPECT_EQ(mlc_deregister({value}), MLC_ERR_STALE_HANDLE);
    }
    EXPECT_EQ(query(pool).info.region.value, live.value);
}

TEST_F(Regions, HandlersHearOfThemAndReplayGoesFromTheOutsideIn) {
    std::vector<std::string> names;
    const auto note = [&](const mlc_event_t& event) {
        EXPECT_EQ(event.info->base, as_pointer(pool));
        names.push_back((event.type == MLC_EVENT_REGION_BEGIN ? "+" : "-") +
                        std::string(about(event.info->region).name));
    };
    const mlc_region_t block = add(pool, 500, 0, "block");
    add(pool, kPool, 0, "pool");
    const Listener listener({kRegionEvents, MLC_SUBSCRIBE_REPLAY, 0, note});
    add(pool + 500, 500, 0, "next");
    mlc_deregister(block);
    EXPECT_EQ(names, (std::vector<std::string>{"+pool", "+block", "+next", "-block"}));
}

TEST_F(Regions, HostMemoryIsPinnedOnlyOnRequestAndOnlyMeanwhile) {
    const mlc_region_t plain = add(host, kPool);
    EXPECT_EQ(kind(host), MLC_KIND_HOST);
    EXPECT_EQ(query(host).info.region.value, plain.value);
    const mlc_region_t pinned = add(host + 8192, 8192, MLC_REGION_PIN);
    EXPECT_EQ(query(host + 8192).info.kind, MLC_KIND_PINNED);
    EXPECT_EQ(query(host + 8192).info.origin, MLC_ORIGIN_REGISTERED);
    EXPECT_NE(cuda.cuMemHostRegister_v2.attempt(&heap[8192], 8192, 0), 0);

    EXPECT_EQ(mlc_deregister(pinned), MLC_OK);
    EXPECT_EQ(kind(host + 8192), MLC_KIND_HOST);
    EXPECT_NE(cuda.cuMemHostUnregister.attempt(&heap[8192]), 0);
    EXPECT_FALSE(about(plain).expired);
}

TEST_F(Regions, MemoryStaysPinnedUntilTheLastRegionThatAskedForItHasGone) {
    for (const std::size_t inset : {0, 4096}) {
        for (const bool first_goes_first : {true, false}) {
            mlc_region_t first = add(host, 16384, MLC_REGION_PIN);
            mlc_region_t second = add(host + inset, 16384 - 2 * inset, MLC_REGION_PIN);
            if (!first_goes_first) std::swap(first, second);

            EXPECT_EQ(mlc_deregister(first), MLC_OK);
            EXPECT_FALSE(about(second).expired);
            EXPECT_EQ(kind(host + inset), MLC_KIND_PINNED);
            EXPECT_NE(cuda.cuMemHostRegister_v2.attempt(&heap[inset], 4096, 0), 0);

            EXPECT_EQ(mlc_deregister(second), MLC_OK);
            EXPECT_EQ(kind(host + inset), MLC_KIND_HOST);
            EXPECT_NE(cuda.cuMemHostUnregister.attempt(heap.data()), 0);
        }
    }
}

TEST_F(Regions, ThreadsThatPinOneBufferNeverLoseThePin) {
    const auto pin_repeatedly = [&] {
        cuda.cuCtxSetCurrent(primary);
        const mlc_region_attr_t attr{sizeof attr, nullptr, {}, MLC_REGION_PIN};
        for (int round = 0; round < 200; ++round) {
            mlc_region_t region{};
            ASSERT_EQ(mlc_register(heap.data(), 8192, &attr, &region), MLC_OK);
            std::this_thread::yield();
            EXPECT_FALSE(about(region).expired);
            EXPECT_EQ(kind(host), MLC_KIND_PINNED);
            mlc_deregister(region);
        }
    };
    { const std::jthread first(pin_repeatedly), second(pin_repeatedly); }
    EXPECT_NE(cuda.cuMemHostUnregister.attempt(heap.data()), 0);
}

TEST_F(Regions, MemoryThatTheProgramPinnedIsNotUnpinned) {
    cuda.cuMemHostRegister_v2(heap.data(), 8192, 0);
    EXPECT_EQ(mlc_deregister(add(host, 8192, MLC_REGION_PIN)), MLC_OK);
    EXPECT_EQ(cuda.cuMemHostUnregister.attempt(heap.data()), 0);
}

TEST_F(Regions, OneOverAnEmptyReservationDoesNotHideWhatIsMappedThereLater) {
    const Reservation reservation(cuda, 1);
    const mlc_region_t outer = add(reservation.base, Reservation::kChunk);
    const mlc_region_t inner = add(reservation.base + 512, 512);
    EXPECT_EQ(kind(reservation.base), MLC_KIND_HOST);
    reservation.map(0);
    EXPECT_EQ(kind(reservation.base), MLC_KIND_DEVICE);
    EXPECT_EQ(query(reservation.base + 512, 512).info.kind, MLC_KIND_DEVICE);
    mlc_deregister(inner);
    mlc_deregister(outer);
    reservation.unmap(0);
}

TEST_F(Regions, TheyExpireWithTheirBackingWhereItsFreeIsSeen) {
    const Listener listener({MLC_EVENT_REGION_END});
    const mlc_region_t outer = add(pool, kPool);
    const mlc_region_t block = add(pool + 512, 512);
    EXPECT_NE(cuda.cuMemFreeHost.attempt(as_pointer(pool)), 0);
    EXPECT_FALSE(about(block).expired);
    if (!frees_are_seen()) {  // then the owner must see to it
        mlc_deregister(outer);
        mlc_deregister(block);
    }
    const DevicePointer old = std::exchange(pool, 0);
    cuda.cuMemFree_v2(old);
    EXPECT_EQ(kind(old + 512), MLC_KIND_HOST);
    EXPECT_EQ(query(old + 512).info.region.value, 0U);
    if (frees_are_seen()) {
        EXPECT_TRUE(about(block).expired);
        EXPECT_EQ(mlc_deregister(block), MLC_OK);
        EXPECT_EQ(mlc_deregister(outer), MLC_OK);
    }
    EXPECT_EQ(listener.heard().size(), 2U);
    EXPECT_EQ(mlc_deregister(block), MLC_ERR_STALE_HANDLE);
}

TEST_F(Regions, OneMaySpanSeveralMappingsAndNamesEachAsBacking) {
    constexpr std::size_t kChunk = Reservation::kChunk;
    const Reservation reservation(cuda, 2);
    const DevicePointer base = reservation.base;
    for (const int place : {0, 1}) reservation.map(place);
    const mlc_region_t whole = add(base, 2 * kChunk);
    const mlc_region_t block = add(base, 512);
    EXPECT_EQ(query(base + kChunk).info.base, as_pointer(base + kChunk));
    EXPECT_EQ(query(base + kChunk).info.region.value, whole.value);

    reservation.unmap(1);
    EXPECT_EQ(about(whole).expired != 0, frees_are_seen());
    EXPECT_FALSE(about(block).expired);
    mlc_deregister(whole);
    mlc_deregister(block);
    reservation.unmap(0);
}

TEST_F(RegionsSim, ARangeOverMemoryThatWasUnpinnedUnseenTakesFewQueries) {
    cuda.cuMemHostRegister_v2(heap.data(), 8192, 0);
    mlc_deregister(add(host, 8192));
    cuda.cuMemHostUnregister(heap.data());
    const std::uint64_t before = SIM(calls)(nullptr);
    EXPECT_EQ(query(host, kPool).info.kind, MLC_KIND_HOST);
    EXPECT_LT(SIM(calls)(nullptr) - before, 10U);
}

TEST_F(RegionsSim, BlocksAndLookupsInARegisteredPoolNeedNoDriverCall) {
    add(pool, kPool);
    add(host, kPool);
    const std::uint64_t before = SIM(calls)(nullptr);
    const mlc_region_t block = add(pool + 512, 512);
    EXPECT_EQ(query(pool + 600, 100).info.region.value, block.value);
    mlc_deregister(block);
    EXPECT_EQ(kind(pool + 600), MLC_KIND_DEVICE);
    EXPECT_EQ(query(host + 600, 10000).info.kind, MLC_KIND_HOST);
    EXPECT_EQ(SIM(calls)(nullptr), before);
}

}  // namespace
}  // namespace mlc::test
