// What CUDA promises of its pools. Every test here passes on the driver's own pools too.
#include <sys/wait.h>
#include <unistd.h>

#include <random>

#include "zero_copy/pools/fixture.hpp"

namespace mlc::test {
namespace {

using enum PoolAttribute;
using Counters = CudaPools;
using Release = CudaPools;
using IdleRelease = CudaPools;
FIXTURE_NEEDS(IdleRelease, .driver_version = tools::kContextEventsSince, .own_process = true);
using Errors = CudaPools;
using Choice = CudaPools;
using Limits = CudaPools;
using Threads = CudaPools;

TEST_F(Counters, UsedIsTheBytesThatWereAskedFor) {
    const DevicePointer small = take(1000), large = take(3 * kMiB + 1);
    EXPECT_EQ(used(), 3 * kMiB + 1001);
    EXPECT_GE(reserved(), used());
    give(large);
    cuda.cuStreamSynchronize(stream);
    EXPECT_EQ(used(), 1000);
    EXPECT_EQ(get(pool, kUsedPeak), 3 * kMiB + 1001);
    EXPECT_EQ(get(default_pool, kUsed), 0);
    give(small);
}

TEST_F(Counters, APeakCanOnlyBeResetToThePresent) {
    const DevicePointer kept = take(1000);
    give(take(100 * kMiB));
    cuda.cuCtxSynchronize();
    EXPECT_GE(get(pool, kReservedPeak), 100 * kMiB);
    EXPECT_EQ(set(kUsedPeak, 1), kInvalidValue);
    EXPECT_EQ(get(pool, kUsedPeak), 100 * kMiB + 1000);
    EXPECT_EQ(set(kUsedPeak, 0), kSuccess);
    EXPECT_EQ(set(kReservedPeak, 0), kSuccess);
    EXPECT_EQ(get(pool, kUsedPeak), 1000);
    EXPECT_EQ(get(pool, kReservedPeak), reserved());
    give(kept);
}

TEST_F(Release, ADeviceSynchronisationGivesBackWhatExceedsTheThreshold) {
    const std::size_t before = free_memory();
    give(take(256 * kMiB));
    cuda.cuCtxSynchronize();
    EXPECT_LE(reserved(), warm_reserve());
    EXPECT_GE(free_memory() + 64 * kMiB, before);
}

TEST_F(IdleRelease, AStreamSynchronisationThatLeavesTheDeviceIdleGivesItBack) {
    give(take(256 * kMiB));
    cuda.cuStreamSynchronize(stream);
    EXPECT_LE(reserved(), warm_reserve());
}

TEST_F(Release, TheThresholdKeepsMemoryUntilATrim) {
    keep_everything();
    const DevicePointer first = take(64 * kMiB), second = take(64 * kMiB);
    give(first);
    give(second);
    cuda.cuCtxSynchronize();
    EXPECT_GE(reserved(), 128 * kMiB);
    cuda.cuMemPoolTrimTo(pool, 64 * kMiB);
    EXPECT_EQ(reserved(), 64 * kMiB);
    cuda.cuMemPoolTrimTo(pool, 0);
    EXPECT_EQ(reserved(), 0);
}

TEST_F(Release, ATrimLeavesBlocksThatAreOut) {
    keep_everything();
    const DevicePointer block = take(4096);
    write(as_pointer(block), kFirst, stream);
    cuda.cuCtxSynchronize();
    cuda.cuMemPoolTrimTo(pool, 0);
    EXPECT_EQ(read(as_pointer(block), stream), kFirst);
    give(block);
    cuda.cuCtxSynchronize();
    EXPECT_NE(reserved(), 0);
}

TEST_F(Release, ADestroyedPoolLastsUntilItsBlocksAreFreed) {
    const std::size_t before = free_memory();
    const Handle doomed = make_pool();
    std::uint64_t all = ~0ULL;
    cuda.cuMemPoolSetAttribute(doomed, kReleaseThreshold, &all);
    const DevicePointer block = take(doomed, 256 * kMiB, stream);
    write(as_pointer(block), kFirst, stream);
    destroy(doomed);
    EXPECT_EQ(get(make_pool(), kUsed), 0);
    EXPECT_EQ(read(as_pointer(block), stream), kFirst);
    give(block);
    cuda.cuCtxSynchronize();
    EXPECT_GE(free_memory() + 64 * kMiB, before);
}

TEST_F(Errors, ZeroBytesAreANullPointer) {
    EXPECT_EQ(take(0), 0);
    give(0);
}

TEST_F(Errors, AnImpossibleSizeIsOutOfMemory) {
    EXPECT_EQ(try_take(pool, std::size_t{1} << 45), kOutOfMemory);
    EXPECT_EQ(used(), 0);
}

TEST_F(Errors, OnlyTheStartOfALiveBlockCanBeFreed) {
    const DevicePointer first = take(4096), second = take(4096);
    write(as_pointer(second), kSecond, stream);
    EXPECT_EQ(cuda.cuMemFreeAsync.attempt(first + 512, stream), kInvalidValue);
    give(first);
    EXPECT_EQ(cuda.cuMemFreeAsync.attempt(first, stream), kInvalidValue);
    EXPECT_EQ(cuda.cuMemFree_v2.attempt(first), kInvalidValue);
    cuda.cuCtxSynchronize();
    EXPECT_EQ(read(as_pointer(second), stream), kSecond);
    give(second);
}

TEST_F(Errors, EitherFreeTakesEitherMemory) {
    const DevicePointer block = take(4096);
    cuda.cuStreamSynchronize(stream);
    cuda.cuMemFree_v2(block);
    if (is_zero_copy()) {  // driver 580 goes on counting it
        EXPECT_EQ(used(), 0);
    }
    const DevicePointer plain = allocate(64 * kMiB);
    give(plain);
    cuda.cuCtxSynchronize();
    EXPECT_EQ(kind(plain), MLC_KIND_HOST);
}

TEST_F(Choice, EveryEntryTakesFromTheDevicesCurrentPool) {
    drive("cuDeviceSetMemPool", 0, pool);
    DevicePointer blocks[3]{};
    cuda.cuMemAllocAsync(&blocks[0], 1000, nullptr);
    cuda.cuMemAllocAsync_ptsz(&blocks[1], 1000, nullptr);
    cuda.cuMemAllocFromPoolAsync_ptsz(&blocks[2], 1000, pool, nullptr);
    EXPECT_EQ(used(), 3000);
    for (const DevicePointer block : blocks) {
        EXPECT_EQ(pool_of(block + 999), pool);
        EXPECT_EQ(offers_legacy_ipc(block), is_zero_copy());
        cuda.cuMemFreeAsync_ptsz(block, nullptr);
    }
}

TEST_F(Choice, DestroyingTheCurrentPoolBringsBackTheDefault) {
    const Handle chosen = make_pool();
    drive("cuDeviceSetMemPool", 0, chosen);
    cuda.cuMemFreeAsync(allocate_async(1000), nullptr);
    destroy(chosen);
    EXPECT_EQ(cuda.cuMemPoolDestroy.attempt(default_pool), kInvalidValue);

    const DevicePointer block = allocate_async(1000);
    auto attribute = tools::PointerAttribute::kMemoryPool;
    Handle found = nullptr;
    void* output = &found;
    cuda.cuPointerGetAttributes(1, &attribute, &output, block);
    EXPECT_EQ(found, default_pool);
    cuda.cuMemFreeAsync(block, nullptr);
}

TEST_F(Choice, AnExportablePoolStaysExportable) {
    const DevicePointer block =
        take(make_pool({.handle_types = tools::kHandleTypeFd}), 4096, stream);
    EXPECT_FALSE(offers_legacy_ipc(block));
    EXPECT_EQ(attribute_of(block, tools::PointerAttribute::kAllowedHandleTypes),
              tools::kHandleTypeFd);
    give(block);
}

TEST_F(Limits, TheMaximumSizeIsRoundedUpAndHolds) {
    const Handle limited = make_pool({.max_size = 40 * kMiB});
    const DevicePointer block = take(limited, 48 * kMiB, stream);
    EXPECT_EQ(try_take(limited, 32 * kMiB), kOutOfMemory);
    EXPECT_EQ(try_take(limited, 16 * kMiB), kSuccess);
    give(block);
    cuda.cuStreamSynchronize(stream);
    EXPECT_EQ(try_take(limited, 64 * kMiB), kSuccess);
    EXPECT_LE(get(limited, kReservedPeak), 96 * kMiB);
}

TEST_F(Limits, UnusedMemoryGoesToWhoeverWouldRunOut) {
    keep_everything();
    const std::size_t most = free_memory() / 5 * 3 / (32 * kMiB) * (32 * kMiB);
    const auto fill_pool = [&] {
        give(take(most));
        cuda.cuCtxSynchronize();
        EXPECT_GE(reserved(), most);
    };
    fill_pool();
    cuda.cuMemFree_v2(allocate(most));

    fill_pool();
    tools::AllocationHandle chunk = 0;
    const tools::ChunkProperties properties;
    cuda.cuMemCreate(&chunk, most, &properties, 0);
    cuda.cuMemRelease(chunk);

    fill_pool();
    EXPECT_EQ(try_take(pool, most + 64 * kMiB), kSuccess);
    cuda.cuCtxSynchronize();
    EXPECT_EQ(try_take(default_pool, most), kSuccess);
}

TEST_F(Threads, NoTwoLiveBlocksOverlap) {
    const auto work = [&](std::uint32_t seed) {
        cuda.cuCtxSetCurrent(primary);
        const Stream own = seed % 2 != 0 ? make_stream() : as_pointer(tools::kPerThreadStream);
        std::mt19937 random(seed);
        std::vector<std::pair<DevicePointer, std::uint32_t>> live;
        for (std::uint32_t step = 0; step < 400 || !live.empty(); ++step) {
            if (step < 400 && (live.empty() || random() % 2 == 0)) {
                live.emplace_back(take(pool, std::size_t{4} << random() % 21, own),
                                  seed << 16 | step);
                write(as_pointer(live.back().first), live.back().second, own);
                continue;
            }
            std::swap(live[random() % live.size()], live.back());
            EXPECT_EQ(read(as_pointer(live.back().first), own), live.back().second);
            cuda.cuMemFreeAsync(live.back().first, own);
            live.pop_back();
        }
    };
    {
        std::vector<std::jthread> threads;
        for (std::uint32_t seed = 1; seed <= 4; ++seed) threads.emplace_back(work, seed);
    }
    cuda.cuCtxSynchronize();
    EXPECT_EQ(used(), 0);
    EXPECT_LE(reserved(), warm_reserve());
}

// What the driver answers there is not defined.
TEST_F(Threads, AForkedChildNeitherHangsNorChangesAnything) {
    const DevicePointer block = take(4096);
    write(as_pointer(block), kFirst, stream);
    const std::jthread busy([&](const std::stop_token& stop) {
        cuda.cuCtxSetCurrent(primary);
        while (!stop.stop_requested()) give(take(4096));
    });
    for (int round = 0; round < 10; ++round) {
        const pid_t child = fork();
        if (child == 0) {
            try_take(pool, 4096);
            cuda.cuMemFreeAsync.attempt(block, stream);
            _exit(0);
        }
        int status = -1;
        waitpid(child, &status, 0);
        EXPECT_EQ(status, 0);
    }
    EXPECT_EQ(read(as_pointer(block), stream), kFirst);
    give(block);
}

}  // namespace
}  // namespace mlc::test
