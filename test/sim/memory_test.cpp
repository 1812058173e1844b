// What one process sees of CUDA's pools, of chunks, and of the handles that it exports.

#include <unistd.h>

#include <cstring>

#include "facts.hpp"

namespace mlc::sim {
namespace {

enum PoolAttribute { kThreshold = 4, kReserved, kReservedHigh, kUsed, kUsedHigh };
constexpr size_t kStep = 32 * kMiB;

class Pools : public InContext {
  protected:
    void SetUp() override {
        InContext::SetUp();
        stream_ = new_stream();
        create_pool(0);
    }

    void create_pool(size_t max_size) {
        PoolProperties properties{};
        properties.type = AllocationType::kPinned;
        properties.location = kFirstDevice;
        properties.max_size = max_size;
        EXPECT_CALL_OK("cuMemPoolCreate", &pool_, &properties);
    }

    Result try_take(Address& address, size_t size) {
        return call("cuMemAllocFromPoolAsync", &address, size, pool_, stream_);
    }

    Address take(size_t size) {
        Address address = 1;
        EXPECT_EQ(try_take(address, size), kSuccess);
        return address;
    }

    void give_back(Address address) {
        EXPECT_CALL_OK("cuMemFreeAsync", address, stream_);
        EXPECT_CALL_OK("cuStreamSynchronize", stream_);
    }

    uint64_t get(PoolAttribute attribute) {
        uint64_t value = 0;
        EXPECT_CALL_OK("cuMemPoolGetAttribute", pool_, attribute, &value);
        return value;
    }

    Result set(PoolAttribute attribute, uint64_t value) {
        return call("cuMemPoolSetAttribute", pool_, attribute, &value);
    }

    static Handle pool_from(const char* entry) {
        Handle pool = nullptr;
        EXPECT_CALL_OK(entry, &pool, 0);
        return pool;
    }

    Handle pool_ = nullptr, stream_ = nullptr;
};
using PoolsSim = Pools;

TEST_F(Pools, UseIsExactAndReservesGrowInSteps) {
    EXPECT_EQ(take(0), 0U);
    take(1001);
    EXPECT_EQ(get(kUsed), 1001U);
    EXPECT_EQ(get(kReserved), kStep);
    take(kStep);
    EXPECT_EQ(get(kReserved), 2 * kStep);
}

TEST_F(Pools, AHighWaterMarkCanOnlyBeResetToThePresent) {
    take(1000);
    give_back(take(kLarge));
    EXPECT_EQ(get(kUsedHigh), kLarge + 1000);
    for (const PoolAttribute mark : {kUsedHigh, kReservedHigh}) {
        EXPECT_EQ(set(mark, 1), kInvalidValue);
        EXPECT_EQ(set(mark, 0), kSuccess);
    }
    EXPECT_EQ(get(kUsedHigh), 1000U);
    EXPECT_EQ(get(kReservedHigh), get(kReserved));
}

TEST_F(Pools, IdleMemoryStaysUpToTheThresholdOrATrim) {
    give_back(take(kMiB));
    EXPECT_EQ(get(kReserved), 0U);
    EXPECT_EQ(set(kThreshold, UINT64_MAX), kSuccess);
    give_back(take(kMiB));
    EXPECT_EQ(get(kReserved), kStep);
    EXPECT_CALL_OK("cuMemPoolTrimTo", pool_, size_t{0});
    EXPECT_EQ(get(kReserved), 0U);
}

TEST_F(Pools, ATrimKeepsAFreeUntilASynchronisationCoversIt) {
    EXPECT_EQ(set(kThreshold, UINT64_MAX), kSuccess);
    Handle freeing = nullptr, unrelated = nullptr, event = new_event();
    for (Handle* stream : {&freeing, &unrelated}) EXPECT_CALL_OK("cuStreamCreate", stream, 1U);
    Address block = 0;
    EXPECT_CALL_OK("cuMemAllocFromPoolAsync", &block, kMiB, pool_, freeing);
    EXPECT_CALL_OK("cuMemFreeAsync", block, freeing);
    EXPECT_CALL_OK("cuEventRecord", event, freeing);
    EXPECT_CALL_OK("cuStreamSynchronize", unrelated);
    EXPECT_CALL_OK("cuMemPoolTrimTo", pool_, size_t{0});
    EXPECT_EQ(get(kReserved), kStep);
    EXPECT_CALL_OK("cuEventSynchronize", event);
    EXPECT_CALL_OK("cuMemPoolTrimTo", pool_, size_t{0});
    EXPECT_EQ(get(kReserved), 0U);
}

TEST_F(Pools, TheLimitIsRoundedUpToAStep) {
    create_pool(kMiB);
    take(kStep);
    Address more = 0;
    EXPECT_EQ(try_take(more, kMiB), kOutOfMemory);
}

TEST_F(Pools, OnlyALiveAllocationsStartCanBeFreed) {
    const Address address = take(kMiB);
    EXPECT_EQ(call("cuMemFreeAsync", address + 512, stream_), kInvalidValue);
    EXPECT_CALL_OK("cuMemFreeAsync", address, stream_);
    EXPECT_EQ(call("cuMemFreeAsync", address, stream_), kInvalidValue);
}

TEST_F(Pools, ACaptureForbidsFreesOfOlderMemoryAndAllocationsElsewhere) {
    Address address = take(kMiB);
    Handle capturing = new_stream(), graph = nullptr;
    EXPECT_CALL_OK("cuStreamBeginCapture_v2", capturing, kGlobalCapture);
    EXPECT_EQ(call("cuMemFreeAsync", address, capturing), kInvalidValue);
    EXPECT_EQ(try_take(address, kMiB), kCaptureUnsupported);
    call("cuStreamEndCapture", capturing, &graph);
}

TEST_F(Pools, TheDefaultPoolOutlivesTheChosenOne) {
    EXPECT_CALL_OK("cuDeviceSetMemPool", 0, pool_);
    EXPECT_CALL_OK("cuMemPoolDestroy", pool_);
    EXPECT_EQ(pool_from("cuDeviceGetMemPool"), pool_from("cuDeviceGetDefaultMemPool"));
    EXPECT_EQ(call("cuMemPoolDestroy", pool_from("cuDeviceGetMemPool")), kInvalidValue);
}

TEST_F(Pools, EverythingSurvivesAReset) {
    const Address address = take(1000);
    EXPECT_CALL_OK("cuStreamSynchronize", stream_);
    write_word(address, 7);
    EXPECT_EQ(set(kThreshold, kLarge), kSuccess);
    EXPECT_CALL_OK("cuDeviceSetMemPool", 0, pool_);

    EXPECT_CALL_OK("cuDevicePrimaryCtxReset_v2", 0);
    enter_context();
    EXPECT_EQ(read_word(address), 7U);
    EXPECT_EQ(get(kUsed), 1000U);
    EXPECT_EQ(get(kThreshold), kLarge);
    EXPECT_EQ(pool_from("cuDeviceGetMemPool"), pool_);
    EXPECT_CALL_OK("cuDeviceSetMemPool", 0, pool_from("cuDeviceGetDefaultMemPool"));
}

TEST_F(PoolsSim, AnotherDeviceHasAccessOnlyOnceItIsGranted) {
    const auto access_of = [&](Location location) {
        unsigned flags = ~0U;
        EXPECT_CALL_OK("cuMemPoolGetAccess", &flags, pool_, &location);
        return flags;
    };
    const AccessDescription peer{{Location::kDevice, 1}, kAccessReadWrite};
    EXPECT_EQ(access_of(kFirstDevice), kAccessReadWrite);
    EXPECT_EQ(access_of(peer.location), 0U);
    EXPECT_CALL_OK("cuMemPoolSetAccess", pool_, &peer, size_t{1});
    EXPECT_EQ(access_of(peer.location), kAccessReadWrite);
}

TEST_F(PoolsSim, IdleMemoryIsGivenUpBeforeAnAllocationFails) {
    size_t available = 0, total = 0;
    EXPECT_CALL_OK("cuMemGetInfo_v2", &available, &total);
    EXPECT_EQ(set(kThreshold, UINT64_MAX), kSuccess);
    give_back(take(available / 10 * 6));
    EXPECT_CALL_OK("cuMemFree_v2", allocate(available / 10 * 6));
    EXPECT_EQ(get(kReserved), 0U);
}

using Chunks = InContext;

TEST_F(Chunks, EachIsARangeWithAnIdOfItsOwn) {
    const Address start = reserve(2 * kChunk);
    uint64_t ids[2] = {};
    for (size_t i = 0; i < 2; ++i) map_chunk(create_chunk(), start + i * kChunk);
    for (size_t i = 0; i < 2; ++i) {
        Address base = 0;
        size_t size = 0;
        EXPECT_CALL_OK("cuMemGetAddressRange_v2", &base, &size, start + i * kChunk + 1);
        EXPECT_EQ(Range::at(base, size), Range::at(start + i * kChunk, kChunk));
        EXPECT_CALL_OK("cuPointerGetAttribute", &ids[i], PointerAttribute::kBufferId, base);
    }
    EXPECT_NE(ids[0], ids[1]);
}

TEST_F(Chunks, OnlyTheContextCanAskForSynchronousCopies) {
    constexpr unsigned kOn = 1, kSyncMemops = 6, kContextSyncMemops = 0x80;
    const Address address = map_chunk(create_chunk(), reserve());
    EXPECT_EQ(call("cuPointerSetAttribute", &kOn, kSyncMemops, address), kNotSupported);
    unsigned flags = 0;
    EXPECT_CALL_OK("cuCtxSetFlags", kContextSyncMemops);
    EXPECT_CALL_OK("cuCtxGetFlags", &flags);
    EXPECT_TRUE(flags & kContextSyncMemops);
}

TEST_F(Chunks, ARetainedHandleIsExportedOnlyIfItsTypeWasAskedFor) {
    for (const unsigned types : {0U, unsigned{kHandleTypeFd}}) {
        Handle chunk = nullptr;
        int fd = -1;
        EXPECT_CALL_OK("cuMemRetainAllocationHandle", &chunk,
                       map_chunk(create_chunk(types), reserve()));
        const Result result =
            call("cuMemExportToShareableHandle", &fd, chunk, kHandleTypeFd, uint64_t{0});
        EXPECT_EQ(result == kSuccess, types != 0);
        if (result == kSuccess) close(fd);
    }
}

using Handles = InContext;

TEST_F(Handles, AreTheSameForAllOfAnAllocationAndAllOfItsLife) {
    const auto handle_of = [](Address address) {
        IpcHandle handle{};
        EXPECT_CALL_OK("cuIpcGetMemHandle", &handle, address);
        return std::string(reinterpret_cast<const char*>(&handle), sizeof handle);
    };
    const Address address = allocate();
    const std::string first = handle_of(address);
    EXPECT_NE(handle_of(allocate()), first);
    EXPECT_EQ(handle_of(address + kMiB), first);
    EXPECT_CALL_OK("cuMemFree_v2", address);
    EXPECT_NE(handle_of(allocate()), first);
}

TEST_F(Handles, GarbageIsRefused) {
    IpcHandle handle;
    std::memset(&handle, 0x5a, sizeof handle);
    Address address = 0;
    EXPECT_EQ(call("cuIpcOpenMemHandle_v2", &address, handle, 1U), kInvalidValue);
}

using HostPointers = InContext;

TEST_F(HostPointers, HaveTheirRangeLeftUnwritten) {
    const PointerAttribute wanted[] = {PointerAttribute::kRangeStart, PointerAttribute::kRangeSize};
    uint64_t start = 1, size = 1;
    void* outputs[] = {&start, &size};
    EXPECT_CALL_OK("cuPointerGetAttributes", 2U, wanted, outputs, &start);
    EXPECT_EQ(start, 1U);
    EXPECT_EQ(size, 1U);
}

}  // namespace
}  // namespace mlc::sim
