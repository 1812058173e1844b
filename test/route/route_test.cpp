// What each kind of buffer is offered and refused.
#include <unistd.h>

#include <set>

#include "api/fixture.hpp"

namespace mlc::test {
namespace {

using Routes = Api;
using Paths = std::vector<mlc_path_t>;

struct Route : mlc_route_t {
    Route(DevicePointer address, std::size_t length, mlc_locality_t locality)
        : mlc_route_t(sized<mlc_route_t>()) {
        const mlc_peer_t peer{sizeof peer, locality, 0, 0};
        status = mlc_route_get(as_pointer(address), length, &peer, this);
    }
    Paths usable() const { return {paths, paths + count}; }

    mlc_status_t status;
};

TEST_F(Routes, PlainMemoryHasAZeroCopyPathToEveryPeer) {
    const DevicePointer base = allocate(1000);
    EXPECT_EQ(Route(base, 1000, MLC_PEER_THIS_PROCESS).usable(),
              (Paths{MLC_PATH_DIRECT, MLC_PATH_STAGED}));
    EXPECT_EQ(Route(base, 1000, MLC_PEER_THIS_NODE).usable(),
              (Paths{MLC_PATH_LEGACY_IPC, MLC_PATH_STAGED}));
    const Route remote(base, 1000, MLC_PEER_REMOTE);
    EXPECT_EQ(remote.refusals[MLC_PATH_LEGACY_IPC], MLC_REFUSAL_OTHER_NODE);
    EXPECT_EQ(remote.paths[0] == MLC_PATH_RDMA,
              (query(base).info.capabilities & MLC_CAP_RDMA) != 0);
    EXPECT_EQ(Route(base, 1001, MLC_PEER_REMOTE).status, MLC_ERR_RANGE_MIXED);
    cuda.cuMemFree_v2(base);
}

TEST_F(Routes, TheDefaultPoolIsStagedAndRegisteringDoesNotChangeThat) {
    const DevicePointer base = allocate_async(1000);
    mlc_region_t region{};
    ASSERT_EQ(mlc_register(as_pointer(base), 1000, nullptr, &region), MLC_OK);
    const Route route(base, 1000, MLC_PEER_THIS_NODE);
    EXPECT_EQ(route.usable(), Paths{MLC_PATH_STAGED});
    EXPECT_EQ(route.refusals[MLC_PATH_LEGACY_IPC], MLC_REFUSAL_POOL_MEMORY);
    EXPECT_EQ(route.refusals[MLC_PATH_HANDLE], MLC_REFUSAL_NO_HANDLE_TYPE);
    mlc_deregister(region);
    cuda.cuMemFreeAsync(base, nullptr);
}

TEST_F(Routes, VmmMemoryNeedsAHandleTypeAndOneChunk) {
    constexpr std::size_t kChunk = 2 << 20;
    DevicePointer base = 0;
    cuda.cuMemAddressReserve(&base, 2 * kChunk, 0, 0, 0);
    for (const unsigned place : {0, 1}) {
        const tools::ChunkProperties properties{.handle_types =
                                                    place == 0 ? cuda::kHandleTypeFd : 0};
        tools::AllocationHandle chunk = 0;
        cuda.cuMemCreate(&chunk, kChunk, &properties, 0);
        cuda.cuMemMap(base + place * kChunk, kChunk, 0, chunk, 0);
        cuda.cuMemRelease(chunk);
    }
    EXPECT_EQ(Route(base, kChunk, MLC_PEER_THIS_NODE).usable(),
              (Paths{MLC_PATH_HANDLE, MLC_PATH_STAGED}));
    EXPECT_EQ(Route(base, kChunk + 1, MLC_PEER_THIS_NODE).refusals[MLC_PATH_HANDLE],
              MLC_REFUSAL_SEVERAL_ALLOCATIONS);
    EXPECT_EQ(Route(base + kChunk, 1, MLC_PEER_THIS_NODE).refusals[MLC_PATH_HANDLE],
              MLC_REFUSAL_NO_HANDLE_TYPE);
    EXPECT_EQ(Route(base, 1, MLC_PEER_REMOTE).usable(), Paths{MLC_PATH_STAGED});
    cuda.cuMemUnmap(base, 2 * kChunk);
    cuda.cuMemAddressFree(base, 2 * kChunk);
}

// Ranges over several allocations. Each route is compared with what the driver really exports.
class DmaBuf : public Api {
  protected:
    static constexpr std::size_t kChunk = 2 << 20;
    static constexpr tools::ChunkProperties kRdma{.rdma_capable = 1};

    ~DmaBuf() override {
        for (const DevicePointer chunk : chunks_) cuda.cuMemUnmap.attempt(chunk, kChunk);
        for (const auto& [base, length] : reservations_)
            cuda.cuMemAddressFree.attempt(base, length);
    }

    void SetUp() override {
        int supported = 0;
        cuda.cuDeviceGetAttribute.attempt(&supported, tools::DeviceAttribute::kDmaBufSupported, 0);
        if (supported == 0) GTEST_SKIP() << "this GPU has no dma-buf";
    }

    // Maps one chunk for each entry, into a new reservation.
    DevicePointer map(const std::vector<tools::ChunkProperties>& chunks) {
        DevicePointer base = 0;
        cuda.cuMemAddressReserve(&base, chunks.size() * kChunk, 0, 0, 0);
        reservations_.emplace_back(base, chunks.size() * kChunk);
        DevicePointer address = base;
        for (const tools::ChunkProperties& properties : chunks) {
            tools::AllocationHandle chunk = 0;
            cuda.cuMemCreate(&chunk, kChunk, &properties, 0);
            cuda.cuMemMap(address, kChunk, 0, chunk, 0);
            chunks_.push_back(address);
            cuda.cuMemRelease(chunk);
            const tools::Access access{.location = properties.location};
            cuda.cuMemSetAccess(address, kChunk, &access, 1);
            address += kChunk;
        }
        return base;
    }

    bool driver_exports(DevicePointer address, std::size_t length) const {
        int fd = -1;
        return cuda.cuMemGetHandleForAddressRange.attempt(
                   &fd, address, length, tools::kRangeHandleDmaBuf, 0) == tools::kSuccess &&
               close(fd) == 0;
    }

    static mlc_refusal_t refusal(DevicePointer address, std::size_t length) {
        const Route route(address, length, MLC_PEER_REMOTE);
        EXPECT_EQ(route.status, MLC_OK);
        return route.refusals[MLC_PATH_DMABUF];
    }

  private:
    std::vector<DevicePointer> chunks_;
    std::vector<std::pair<DevicePointer, std::size_t>> reservations_;
};
using DmaBufSim = DmaBuf;
FIXTURE_NEEDS(DmaBufSim, .own_process = true);  // so that new allocations are neighbours

TEST_F(DmaBuf, IsOfferedAcrossLikeVmmChunks) {
    const DevicePointer base = map({kRdma, kRdma, kRdma});
    EXPECT_TRUE(driver_exports(base, 3 * kChunk));
    EXPECT_EQ(Route(base, 3 * kChunk, MLC_PEER_REMOTE).usable(),
              (Paths{MLC_PATH_DMABUF, MLC_PATH_STAGED}));
    EXPECT_TRUE(driver_exports(base + kChunk / 2, kChunk));
    EXPECT_EQ(refusal(base + kChunk / 2, kChunk), MLC_REFUSAL_NONE);
    EXPECT_EQ(refusal(base + kChunk - 1, 2), MLC_REFUSAL_NONE);
}

// The driver exports such a range, but CUDA does not promise that a network card can use it.
TEST_F(DmaBuf, IsRefusedIfAnyChunkLacksTheRdmaFlag) {
    const DevicePointer base = map({kRdma, kRdma, {}, kRdma});
    EXPECT_EQ(refusal(base, 2 * kChunk), MLC_REFUSAL_NONE);
    EXPECT_EQ(refusal(base, 2 * kChunk + 1), MLC_REFUSAL_SEVERAL_ALLOCATIONS);
    EXPECT_EQ(refusal(base, 4 * kChunk), MLC_REFUSAL_SEVERAL_ALLOCATIONS);
    EXPECT_EQ(refusal(base + 2 * kChunk, 2 * kChunk), MLC_REFUSAL_NO_RDMA_FLAG);
    EXPECT_TRUE(driver_exports(base, 4 * kChunk));
}

// CUDA's manual rules these out, whether or not a particular driver checks.
TEST_F(DmaBufSim, IsRefusedAcrossDevicesOrProperties) {
    for (const tools::ChunkProperties& unlike : {
             tools::ChunkProperties{.location = {.id = 1}, .rdma_capable = 1},
             tools::ChunkProperties{.handle_types = tools::kHandleTypeFd, .rdma_capable = 1},
             tools::ChunkProperties{.compression = 1, .rdma_capable = 1},
         }) {
        const DevicePointer base = map({kRdma, unlike});
        EXPECT_EQ(refusal(base, 2 * kChunk), MLC_REFUSAL_SEVERAL_ALLOCATIONS);
        EXPECT_FALSE(driver_exports(base, 2 * kChunk));
    }
}

TEST_F(DmaBufSim, IsRefusedAcrossReservationsOrPlainAllocations) {
    const DevicePointer mapped[] = {map({kRdma}), map({kRdma})};
    const DevicePointer plain[] = {allocate(kChunk), allocate(kChunk)};
    for (const DevicePointer* pair : {mapped, plain}) {
        const auto [low, high] = std::minmax(pair[0], pair[1]);
        ASSERT_EQ(high - low, kChunk) << "the test needs neighbours";
        EXPECT_EQ(refusal(low, 2 * kChunk), MLC_REFUSAL_SEVERAL_ALLOCATIONS);
        EXPECT_FALSE(driver_exports(low, 2 * kChunk));
    }
    for (const DevicePointer base : plain) cuda.cuMemFree_v2(base);
}

TEST_F(Routes, HostMemoryNeedsNoGpuDirect) {
    const char buffer[100] = {};
    const DevicePointer base = tools::as_address(buffer);
    EXPECT_EQ(Route(base, 100, MLC_PEER_REMOTE).usable(), (Paths{MLC_PATH_RDMA, MLC_PATH_STAGED}));
    EXPECT_EQ(Route(base, 100, MLC_PEER_THIS_NODE).refusals[MLC_PATH_LEGACY_IPC],
              MLC_REFUSAL_HOST_MEMORY);
}

TEST_F(Routes, AGpuThatThePeerCannotReachIsRefused) {
    const DevicePointer base = allocate(1000);
    auto route = sized<mlc_route_t>();
    const mlc_peer_t peer{sizeof peer, MLC_PEER_THIS_NODE, MLC_PEER_HAS_DEVICE, 1000};
    ASSERT_EQ(mlc_route_get(as_pointer(base), 1, &peer, &route), MLC_OK);
    EXPECT_EQ(route.refusals[MLC_PATH_LEGACY_IPC], MLC_REFUSAL_NO_PEER_ACCESS);
    EXPECT_EQ(mlc_route_get(as_pointer(base), 1, nullptr, &route), MLC_ERR_INVALID_ARGUMENT);
    cuda.cuMemFree_v2(base);
}

TEST_F(Routes, EveryRefusalHasItsOwnReasonAndACureIfTheUserCanChangeIt) {
    std::set<std::string> reasons;
    for (int number = MLC_REFUSAL_NONE; number <= MLC_REFUSAL_DEVICE; ++number) {
        const auto refusal = static_cast<mlc_refusal_t>(number);
        EXPECT_TRUE(reasons.insert(mlc_refusal_reason(refusal)).second);
        EXPECT_EQ(*mlc_refusal_cure(refusal) != '\0', refusal >= MLC_REFUSAL_NO_PEER_ACCESS);
    }
}

}  // namespace
}  // namespace mlc::test
