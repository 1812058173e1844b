// What only holds when the pools are served from slabs.
#include "zero_copy/pools/fixture.hpp"

namespace {
std::vector<mlc::tools::DevicePointer> freed_through_mpi;
}

// Like MPICH's: it takes a lock, and finds the driver's function by itself.
#pragma GCC visibility push(default)
extern "C" int PMPI_Init() { return 0; }  // NOLINT(readability-identifier-naming)
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int cuMemFree_v2(mlc::tools::DevicePointer base) {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    freed_through_mpi.push_back(base);
    return mlc::test::try_driver("cuMemFree_v2", base);
}
#pragma GCC visibility pop

namespace mlc::test {
namespace {

using tools::PointerAttribute;

class Slabs : public CudaPools {
  protected:
    // The id of the slab that serves a message, which is then sent and freed.
    std::uint64_t send(std::size_t size) const {
        const DevicePointer block = take(size);
        tools::IpcHandle handle{};
        cuda.cuIpcGetMemHandle(&handle, block);
        const std::uint64_t id = attribute_of(block, PointerAttribute::kBufferId);
        give(block);
        return id;
    }
};
using SlabsSim = Slabs;
using SlabsBesideKernels = GatedStreams<Slabs>;
using SlabsInLoops = Slabs;
FIXTURE_NEEDS(SlabsInLoops, .driver_version = tools::kContextEventsSince, .own_process = true);

TEST_F(Slabs, AQueryGivesTheBaseAndOffsetThatLegacyIpcNeeds) {
    const DevicePointer first = take(4096), second = take(4096);
    DevicePointer base = 0;
    std::size_t length = 0;
    drive("cuMemGetAddressRange_v2", &base, &length, second);
    const Answer answer = query(second, 4096);
    EXPECT_OK(answer.status);
    EXPECT_EQ(answer.info.kind, MLC_KIND_DEVICE);
    EXPECT_EQ(answer.info.base, as_pointer(base));
    EXPECT_EQ(answer.info.length, length);
    EXPECT_EQ(answer.info.offset, 4096);

    auto peer = sized<mlc_peer_t>();
    peer.locality = MLC_PEER_THIS_NODE;
    auto route = sized<mlc_route_t>();
    EXPECT_OK(mlc_route_get(as_pointer(second), 4096, &peer, &route));
    EXPECT_EQ(route.paths[0], MLC_PATH_LEGACY_IPC);
    give(first);
    give(second);
}

TEST_F(Slabs, EachBlockHasItsEventsWithinThoseOfItsSlab) {
    std::vector<mlc_origin_t> origins;
    const DevicePointer warm_up = take(default_pool, 4096, stream);
    const Listener listener(
        {.react = [&](const mlc_event_t& event) { origins.push_back(event.info->origin); }});
    const DevicePointer block = take(1000);
    give(block);
    cuda.cuCtxSynchronize();
    cuda.cuMemPoolTrimTo(pool, 0);
    cuda.cuCtxSynchronize();
    ASSERT_EQ(listener.story(block), "AAFF");
    EXPECT_EQ(listener.heard()[1].length, 1000);
    EXPECT_EQ(listener.heard()[2].length, 1000);
    origins.resize(4);
    EXPECT_EQ(origins,
              (std::vector{MLC_ORIGIN_PLAIN, MLC_ORIGIN_POOL, MLC_ORIGIN_POOL, MLC_ORIGIN_PLAIN}));
    give(warm_up);
}

TEST_F(Slabs, ARegionExpiresWithItsBlockAlone) {
    const DevicePointer blocks[] = {take(4096), take(4096)};
    mlc_region_t regions[2]{};
    for (int index = 0; index < 2; ++index) {
        EXPECT_OK(mlc_register(as_pointer(blocks[index]), 4096, nullptr, &regions[index]));
    }
    const Listener listener({.events = MLC_EVENT_REGION_END});
    give(blocks[1]);
    ASSERT_EQ(listener.heard().size(), 1);
    EXPECT_EQ(listener.heard()[0].base, blocks[1]);
    EXPECT_EQ(query(blocks[0]).info.region.value, regions[0].value);
    for (const mlc_region_t region : regions) mlc_deregister(region);
    give(blocks[0]);
}

TEST_F(Slabs, ALoopKeepsItsSlabThroughEveryKindOfWait) {
    const DevicePointer field = take(512 * kMiB);
    const std::uint64_t first = send(16 * kMiB);
    give(take(256 * kMiB));
    cuda.cuStreamSynchronize(stream);
    EXPECT_EQ(send(16 * kMiB), first);
    cuda.cuCtxSynchronize();
    EXPECT_EQ(send(16 * kMiB), first);
    EXPECT_EQ(reserved(), 528 * kMiB);
    give(field);
}

TEST_F(SlabsInLoops, ALargerOneKeepsItsSlabUntilADeviceSynchronisation) {
    std::vector<std::uint64_t> ids;
    for (int round = 0; round < 4; ++round) {
        ids.push_back(send(64 * kMiB));
        cuda.cuStreamSynchronize(stream);
    }
    EXPECT_EQ(ids[3], ids[1]);
    cuda.cuCtxSynchronize();
    EXPECT_EQ(reserved(), 0);
}

TEST_F(SlabsInLoops, GrowingRequestsDoNotPileUpSlabs) {
    keep_everything();
    for (std::size_t size = 100 * kMiB; size <= 1000 * kMiB; size += 100 * kMiB) {
        give(take(size));
        cuda.cuStreamSynchronize(stream);
    }
    EXPECT_LE(reserved(), 2000 * kMiB);
}

TEST_F(Slabs, ASmallBlockDoesNotKeepAHugeSlab) {
    give(take(1024 * kMiB));
    const DevicePointer block = take(2 * kMiB);
    cuda.cuCtxSynchronize();
    EXPECT_EQ(reserved(), 2 * kMiB);
    give(block);
}

TEST_F(SlabsBesideKernels, ATrimThatWasPutOffIsMadeAtTheNextWait) {
    keep_everything();
    give(take(64 * kMiB));
    const Gate gate(side);
    cuda.cuMemPoolTrimTo(pool, 0);
    give(take(4096));
    EXPECT_EQ(reserved(), 66 * kMiB);
    gate.open();
    cuda.cuCtxSynchronize();
    EXPECT_EQ(reserved(), 2 * kMiB);
}

TEST_F(SlabsBesideKernels, AFullPoolMakesOneStreamWaitForAnothersFree) {
    const Handle limited = make_pool({.max_size = 32 * kMiB});
    const DevicePointer first = take(limited, 32 * kMiB, side);
    const Gate gate(side);
    write(as_pointer(first), kFirst, side);
    cuda.cuMemFreeAsync(first, side);
    const DevicePointer second = take(limited, 32 * kMiB, other);
    EXPECT_EQ(second, first);
    write(as_pointer(second), kSecond, other);
    gate.open_during([&] { cuda.cuStreamSynchronize(other); });
    cuda.cuStreamSynchronize(side);
    EXPECT_EQ(read(as_pointer(second), other), kSecond);
    cuda.cuMemFreeAsync(second, other);
}

TEST_F(SlabsSim, APoolMayForbidSuchWaits) {
    const Handle limited = make_pool({.max_size = 32 * kMiB});
    int allowed = 0;
    cuda.cuMemPoolSetAttribute(limited, PoolAttribute::kInternalDependencies, &allowed);
    const Stream side = make_stream();
    const DevicePointer first = take(limited, 32 * kMiB, side);
    const Gate gate(side);
    cuda.cuMemFreeAsync(first, side);
    const std::uint64_t waits = SIM(calls)("cuStreamWaitEvent");
    gate.open_during([&] { EXPECT_EQ(try_take(limited, 32 * kMiB), kSuccess); });
    EXPECT_EQ(SIM(calls)("cuStreamWaitEvent"), waits);
}

TEST_F(Slabs, MpichHearsOfTheFreeOfEachSlabThatWasSent) {
    cuda.cuCtxSynchronize();
    freed_through_mpi.clear();
    const DevicePointer sent = take(64 * kMiB), unsent = take(64 * kMiB);
    tools::IpcHandle handle{};
    cuda.cuIpcGetMemHandle(&handle, sent + 4096);
    give(sent);
    give(unsent);
    cuda.cuCtxSynchronize();
    EXPECT_EQ(freed_through_mpi, std::vector{sent});
    EXPECT_EQ(reserved(), 0);
}

TEST_F(SlabsSim, AWarmPairNeitherAllocatesNorWaits) {
    give(take(16 * kMiB));
    const std::uint64_t allocations = SIM(calls)("cuMemAlloc_v2"), waits = SIM(context_waits)();
    for (int round = 0; round < 10; ++round) {
        give(take(16 * kMiB));
        cuda.cuStreamSynchronize(stream);
    }
    EXPECT_EQ(SIM(calls)("cuMemAlloc_v2"), allocations);
    EXPECT_EQ(SIM(context_waits)(), waits);
}

TEST_F(SlabsSim, TheDriverServesWhenNoSlabCanBeMade) {
    give(take(default_pool, 4096, stream));
    SIM(fail)("cuMemAlloc_v2", 1, tools::kNotPermitted);
    const DevicePointer block = take(make_pool({.max_size = 64 * kMiB}), 4 * kMiB, stream);
    EXPECT_FALSE(offers_legacy_ipc(block));
    EXPECT_EQ(get(pool_of(block), PoolAttribute::kUsed), 4 * kMiB);
    EXPECT_EQ(try_take(pool_of(block), 62 * kMiB), kOutOfMemory);
    give(block);
}

class SlabsOnTwoDevicesSim : public Slabs {
  protected:
    SlabsOnTwoDevicesSim() { cuda.cuDevicePrimaryCtxRetain(&second, 1); }
    ~SlabsOnTwoDevicesSim() override { cuda.cuDevicePrimaryCtxRelease_v2(1); }

    template <class Action>
    auto on_second(const Action& action) const {
        cuda.cuCtxSetCurrent(second);
        const auto result = action();
        cuda.cuCtxSetCurrent(primary);
        return result;
    }

    Context second = nullptr;
};

TEST_F(SlabsOnTwoDevicesSim, AStreamTakesFromItsOwnDevice) {
    const Stream abroad = on_second([&] { return make_stream(); });
    DevicePointer block = 0;
    cuda.cuMemAllocAsync(&block, 4096, abroad);
    EXPECT_EQ(query(block).info.device, 1);
    EXPECT_TRUE(offers_legacy_ipc(block));
    cuda.cuMemFreeAsync(block, abroad);

    block = take(pool, 4096, abroad);
    EXPECT_EQ(query(block).info.device, 0);
    cuda.cuMemFreeAsync(block, abroad);
}

TEST_F(SlabsOnTwoDevicesSim, ASlabStaysUntilAnotherDevicesFreeHasFinished) {
    const Stream abroad = on_second([&] { return make_stream(); });
    const DevicePointer block = take(64 * kMiB);
    const Gate gate(abroad);
    cuda.cuMemFreeAsync(block, abroad);
    cuda.cuCtxSynchronize();
    EXPECT_EQ(reserved(), 64 * kMiB);
    gate.open();
    cuda.cuStreamSynchronize(abroad);
    cuda.cuCtxSynchronize();
    EXPECT_EQ(reserved(), 0);
}

TEST_F(SlabsOnTwoDevicesSim, AccessForAPeerIsGivenUnseenAndOutlastsItsReset) {
    const auto enable = [&] { return try_driver("cuCtxEnablePeerAccess", primary, 0U); };
    const auto disable = [&] { return try_driver("cuCtxDisablePeerAccess", primary); };
    const DevicePointer block = take(4096);
    const std::uint64_t enabled = SIM(calls)("cuCtxEnablePeerAccess");
    const tools::Access access{.location = {.id = 1}};
    drive("cuMemPoolSetAccess", pool, &access, std::size_t{1});
    EXPECT_EQ(SIM(calls)("cuCtxEnablePeerAccess"), enabled + 1);

    EXPECT_EQ(on_second(disable), tools::kPeerAccessNotEnabled);
    EXPECT_EQ(on_second(enable), kSuccess);
    EXPECT_EQ(on_second(enable), tools::kPeerAccessAlreadyEnabled);
    EXPECT_EQ(on_second(disable), kSuccess);
    EXPECT_EQ(SIM(calls)("cuCtxDisablePeerAccess"), 0);

    cuda.cuDevicePrimaryCtxReset_v2(1);
    cuda.cuDevicePrimaryCtxRetain(&second, 1);
    EXPECT_EQ(SIM(calls)("cuCtxEnablePeerAccess"), enabled + 2);
    cuda.cuDevicePrimaryCtxRelease_v2(1);
    give(block);
}

}  // namespace
}  // namespace mlc::test
