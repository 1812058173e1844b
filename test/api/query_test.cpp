// Lookups, in whatever mode the environment chooses.
#include <sys/mman.h>

#include <array>
#include <cstring>
#include <thread>

#include "api/fixture.hpp"

namespace mlc::test {
namespace {

using Query = Api;
using QuerySim = Api;
FIXTURE_NEEDS(QuerySim, .modes = kBistro | kNoHooks);
constexpr std::size_t kChunk = std::size_t{2} << 20;

TEST_F(Query, HostMemoryHasNoAllocation) {
    std::vector<char> heap(1 << 20);
    const Answer answer = query(tools::as_address(heap.data()), heap.size());
    EXPECT_EQ(answer.status, MLC_OK);
    EXPECT_EQ(answer.info.kind, MLC_KIND_HOST);
    EXPECT_EQ(answer.info.device, -1);
    EXPECT_EQ(answer.info.length, 0U);
    EXPECT_EQ(mlc_kind(nullptr), MLC_KIND_HOST);
    EXPECT_EQ(mlc_kind(&answer), MLC_KIND_HOST);
}

TEST_F(Query, AnInteriorRangeGivesTheWholeAllocation) {
    const DevicePointer base = allocate(1000);
    const Answer answer = query(base + 100, 900);
    EXPECT_EQ(answer.status, MLC_OK);
    EXPECT_EQ(answer.info.kind, MLC_KIND_DEVICE);
    EXPECT_EQ(answer.info.base, as_pointer(base));
    EXPECT_EQ(answer.info.length, 1000U);
    EXPECT_EQ(answer.info.origin, MLC_ORIGIN_PLAIN);
    EXPECT_EQ(answer.info.context, primary);
    EXPECT_NE(answer.info.capabilities & MLC_CAP_LEGACY_IPC, 0U);
    EXPECT_EQ((answer.info.capabilities & MLC_CAP_CACHEABLE) != 0,
              (state().hooks & MLC_HOOKS_BISTRO) != 0);
    EXPECT_EQ(query(base + 999, 0).info.id, answer.info.id);
    cuda.cuMemFree_v2(base);
}

TEST_F(Query, PoolMemoryIsMarkedAndUnfitForLegacyIpc) {
    const DevicePointer base = allocate_async(1000);
    const mlc_info_t info = query(base).info;
    EXPECT_EQ(info.kind, MLC_KIND_DEVICE);
    EXPECT_EQ(info.origin, MLC_ORIGIN_POOL);
    EXPECT_EQ(info.capabilities & MLC_CAP_LEGACY_IPC, 0U);
    cuda.cuMemFreeAsync(base, nullptr);
}

TEST_F(Query, FreeingOneAllocationLeavesItsNeighbour) {
    const DevicePointer first = allocate(512);
    const DevicePointer second = allocate(512);
    const std::uint64_t id = query(second).info.id;
    cuda.cuMemFree_v2(first);
    EXPECT_EQ(kind(first + 511), MLC_KIND_HOST);
    EXPECT_EQ(query(second, 512).info.id, id);
    cuda.cuMemFree_v2(second);
}

TEST_F(Query, ARangeThatRunsOffItsAllocationIsMixed) {
    const DevicePointer base = allocate(1000);
    const Answer answer = query(base + 500, 501);
    EXPECT_EQ(answer.status, MLC_ERR_RANGE_MIXED);
    EXPECT_EQ(answer.info.kind, MLC_KIND_UNKNOWN);
    EXPECT_EQ(answer.info.base, as_pointer(base));
    cuda.cuMemFree_v2(base);
}

TEST_F(Query, AHostRangeThatRunsIntoPinnedMemoryIsMixed) {
    std::vector<char> heap(30000);
    const DevicePointer base = tools::as_address(heap.data());
    cuda.cuMemHostRegister_v2(&heap[10000], 10000, 0);
    EXPECT_EQ(query(base, 10000).status, MLC_OK);
    if (state().hooks != MLC_HOOKS_RELOC) {  // which does not see a call made through dlsym
        EXPECT_EQ(query(base, 10001).status, MLC_ERR_RANGE_MIXED);
    }
    EXPECT_EQ(query(base + 20000, 10000).status, MLC_OK);
    if ((state().hooks & MLC_HOOKS_BISTRO) != 0) {
        EXPECT_EQ(query(base, 30000).status, MLC_ERR_RANGE_MIXED);
    }
    cuda.cuMemHostUnregister(&heap[10000]);
}

TEST_F(Query, ARangeWithDeviceMemoryOnlyInItsMiddleIsMixed) {
    const Reservation reservation(cuda, 7);
    reservation.map(3);
    const Answer answer = query(reservation.base + 100, 7 * Reservation::kChunk - 200);
    EXPECT_EQ(answer.status, MLC_ERR_RANGE_MIXED);
    EXPECT_EQ(answer.info.kind, MLC_KIND_UNKNOWN);
    reservation.unmap(3);
    EXPECT_EQ(query(reservation.base + 100, 7 * Reservation::kChunk - 200).status, MLC_OK);
}

TEST_F(Query, ARangeOverSeveralMappingsIsNeverAnsweredForLess) {
    const tools::ChunkProperties properties;
    DevicePointer base = 0;
    tools::AllocationHandle chunk = 0;
    cuda.cuMemAddressReserve(&base, 4 * kChunk, 0, 0, 0);
    cuda.cuMemCreate(&chunk, kChunk, &properties, 0);
    for (const int place : {0, 1, 3}) cuda.cuMemMap(base + place * kChunk, kChunk, 0, chunk, 0);

    EXPECT_EQ(query(base + kChunk, kChunk).status, MLC_OK);
    const Answer two = query(base + 1, kChunk);
    EXPECT_EQ(two.status, MLC_ERR_RANGE_SPANS);
    EXPECT_EQ(two.info.kind, MLC_KIND_DEVICE);
    EXPECT_EQ(two.info.length, kChunk);
    EXPECT_EQ(query(base, 4 * kChunk).status, MLC_ERR_RANGE_MIXED);  // there is a hole

    for (const int place : {0, 1, 3}) cuda.cuMemUnmap(base + place * kChunk, kChunk);
    cuda.cuMemRelease(chunk);
    cuda.cuMemAddressFree(base, 4 * kChunk);
}

TEST_F(Query, BadArgumentsAreRefusedAndChangeNothing) {
    mlc_info_t info{};
    EXPECT_EQ(mlc_query(&info, 1, nullptr), MLC_ERR_INVALID_ARGUMENT);
    EXPECT_EQ(mlc_query(&info, 1, &info), MLC_ERR_INVALID_ARGUMENT);
    info.struct_size = sizeof info;
    EXPECT_EQ(mlc_query(&info, SIZE_MAX, &info), MLC_ERR_RANGE_WRAPS);
    EXPECT_EQ(info.kind, MLC_KIND_UNKNOWN);
}

TEST_F(Query, OlderAndNewerStructsAreFilledAsFarAsTheyGo) {
    struct {
        mlc_info_t info;
        std::uint64_t newer;
    } room{};
    const DevicePointer base = allocate(1000);
    std::memset(&room, 0xff, sizeof room);
    room.info.struct_size = offsetof(mlc_info_t, id);
    ASSERT_EQ(mlc_query(as_pointer(base), 1, &room.info), MLC_OK);
    EXPECT_EQ(room.info.length, 1000U);
    EXPECT_EQ(room.info.id, UINT64_MAX);
    room.info.struct_size = sizeof room;
    ASSERT_EQ(mlc_query(as_pointer(base), 1, &room.info), MLC_OK);
    EXPECT_EQ(room.info.struct_size, sizeof room);
    EXPECT_EQ(room.newer, 0U);
    cuda.cuMemFree_v2(base);
}

// With and without a region, which takes another path.
TEST_F(Query, EveryStructSizeGetsAPrefixOfTheWholeAnswer) {
    std::vector<char> heap(1000);
    const DevicePointer device = allocate(1000);
    const auto expect_prefixes = [](DevicePointer address) {
        const Answer whole = query(address, 8);
        for (const std::size_t size : {12, 16, 24, 32, 40, 44, 48, 56, 64, 72, 80, 88, 89, 104}) {
            std::array<mlc_info_t, 2> actual{};
            std::memset(actual.data(), 0xa5, sizeof actual);
            std::array<mlc_info_t, 2> expected = actual;
            std::memset(expected.data(), 0, size);
            std::memcpy(expected.data(), &whole.info, std::min(size, sizeof whole.info));
            actual[0].struct_size = expected[0].struct_size = size;
            ASSERT_EQ(mlc_query(as_pointer(address), 8, actual.data()), MLC_OK);
            ASSERT_EQ(std::memcmp(actual.data(), expected.data(), sizeof actual), 0) << size;
        }
    };
    for (const DevicePointer base : {device, tools::as_address(heap.data())}) {
        expect_prefixes(base + 100);
        auto attr = sized<mlc_region_attr_t>();
        mlc_region_t region{};
        ASSERT_EQ(mlc_register(as_pointer(base), 500, &attr, &region), MLC_OK);
        EXPECT_EQ(query(base + 100, 8).info.region.value, region.value);
        EXPECT_EQ(query(base + 499, 2).info.region.value, 0U);
        expect_prefixes(base + 100);
        mlc_deregister(region);
    }
    cuda.cuMemFree_v2(device);
}

void expect_is_host_agrees_around(DevicePointer edge) {
    for (const DevicePointer distance : {0, 1, 7, 511, 4096, 8192, 70000}) {
        for (const DevicePointer address : {edge - distance, edge + distance}) {
            for (const std::size_t length :
                 {0UL, 1UL, 2UL, 8UL, 4097UL, 65536UL, 65537UL, 150000UL, SIZE_MAX - 2, SIZE_MAX}) {
                const Answer answer = query(address, length);
                const int host = answer.status == MLC_OK && answer.info.kind == MLC_KIND_HOST;
                ASSERT_EQ(mlc_is_host(as_pointer(address), length), host)
                    << address << '+' << length;
                ASSERT_EQ((mlc_is_host)(as_pointer(address), length), host)
                    << address << '+' << length;
            }
        }
    }
}

TEST_F(Query, IsHostAgreesWithQueryInlinedAndCalled) {
    std::vector<char> heap(1 << 20);
    char* const middle = heap.data() + heap.size() / 2;
    const DevicePointer pinned = tools::as_address(middle);
    const DevicePointer device = allocate(1000);
    EXPECT_EQ(mlc_is_host(heap.data(), heap.size()), 1);
    EXPECT_EQ(mlc_is_host(as_pointer(device), 1), 0);
    EXPECT_EQ(mlc_is_host(middle, SIZE_MAX), 0);

    cuda.cuMemHostRegister_v2(middle, 1000, 0);
    // Import slots do not see a call through dlsym.
    EXPECT_EQ(mlc_is_host(middle, 1), state().hooks == MLC_HOOKS_RELOC ? 1 : 0);
    for (const DevicePointer edge : {pinned, pinned + 1000, device, device + 1000}) {
        expect_is_host_agrees_around(edge);
    }
    cuda.cuMemHostUnregister(middle);
    cuda.cuMemFree_v2(device);
    EXPECT_EQ(mlc_is_host(middle, 1000), 1);
    for (const DevicePointer edge : {pinned, device, DevicePointer{1} << 48}) {
        expect_is_host_agrees_around(edge);
    }
#ifndef __SANITIZE_THREAD__  // a range from zero would be probed through its reserved terabytes
    expect_is_host_agrees_around(~DevicePointer{0});
#endif
}

TEST_F(Query, HighAddressesDoNotAlias) {
    const DevicePointer base = allocate(1000);
    for (const unsigned bit : {47, 48, 55}) EXPECT_EQ(kind(base ^ 1ULL << bit), MLC_KIND_HOST);
    cuda.cuMemFree_v2(base);
}

// The driver keeps such a buffer until the stream gets there, and then drops it without a call.
TEST_F(Query, AQueuedFreeOfPlainMemoryIsNotCachedAgain) {
    const DevicePointer base = allocate(1000);
    const DevicePointer neighbour = allocate(1000);
    cuda.cuMemFreeAsync(base, nullptr);
    kind(base);
    cuda.cuCtxSynchronize();
    EXPECT_EQ(kind(base), MLC_KIND_HOST);
    cuda.cuMemFree_v2(neighbour);
}

TEST_F(QuerySim, AnotherDevicesMemoryIsNamedWithoutTouchingTheContext) {
    tools::Context second = nullptr;
    cuda.cuCtxCreate_v2(&second, 0, 1);
    const DevicePointer base = allocate_async(1000);
    cuda.cuCtxSetCurrent(primary);
    const auto context_calls = [] {
        return SIM(calls)("cuCtxSetCurrent") + SIM(calls)("cuCtxPushCurrent_v2") +
               SIM(calls)("cuDevicePrimaryCtxRetain") + SIM(calls)("cuInit");
    };
    const std::uint64_t before = context_calls();
    std::thread([&] { EXPECT_EQ(query(base).info.device, 1); }).join();
    EXPECT_EQ(query(base).info.device, 1);
    EXPECT_EQ(context_calls(), before);
    cuda.cuMemFree_v2(base);
    cuda.cuCtxDestroy_v2(second);
}

TEST_F(QuerySim, AFailingDriverGivesUnknownAndIsAskedAgain) {
    const DevicePointer base = allocate_async(1000);
    SIM(fail)("cuPointerGetAttributes", 1, cuda::kDeinitialized);
    const Answer answer = query(base);
    EXPECT_EQ(answer.status, MLC_ERR_DRIVER);
    EXPECT_EQ(answer.info.kind, MLC_KIND_UNKNOWN);
    EXPECT_EQ(kind(base), MLC_KIND_DEVICE);
    cuda.cuMemFreeAsync(base, nullptr);
}

}  // namespace
}  // namespace mlc::test
