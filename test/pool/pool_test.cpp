// Blocks, accounts and errors.
#include <cmath>
#include <map>
#include <random>
#include <thread>

#include "pool/fixture.hpp"
#include "stream/gate.hpp"

namespace mlc::test {
namespace {

using tools::as_address;
constexpr mlc_backing_t kBackings[] = {MLC_BACKING_SLAB, MLC_BACKING_DRIVER};

TEST_F(Pools, BlocksAreAlignedUsableAndOfThePoolsKind) {
    for (const mlc_kind_t wanted : {MLC_KIND_DEVICE, MLC_KIND_MANAGED, MLC_KIND_PINNED}) {
        const mlc_pool_t pool = make_pool([&](auto& attr) { attr.kind = wanted; });
        for (void* block : {take(pool, 1), take(pool, 513), take(pool, 70000)}) {
            EXPECT_EQ(as_address(block) % MLC_POOL_ALIGNMENT, 0);
            EXPECT_EQ(mlc_kind(block), wanted);
            write(block, 7, nullptr);
            EXPECT_EQ(read(block, nullptr), 7);
            EXPECT_OK(mlc_pool_free(block, nullptr));
        }
    }
}

TEST_F(Pools, LegacyIpcAcceptsASlabBlock) {
    void* block = take(make_pool(), 16 * kMiB);
    tools::IpcHandle handle{};
    const mlc_info_t backing = query(as_address(block)).info;
    EXPECT_EQ(cuda.cuIpcGetMemHandle.attempt(&handle, as_address(backing.base)), 0);
    EXPECT_OK(mlc_pool_free(block, nullptr));
}

TEST_F(Pools, DoubleAndForeignFreesAreToldApart) {
    for (const mlc_backing_t backing : kBackings) {
        auto* block = static_cast<char*>(take(make_pool(backing), 4096));
        int local = 0;
        EXPECT_STATUS(mlc_pool_free(&local, nullptr), MLC_ERR_FOREIGN_POINTER);
        EXPECT_STATUS(mlc_pool_free(block + 512, nullptr), MLC_ERR_FOREIGN_POINTER);
        EXPECT_OK(mlc_pool_free(block, nullptr));
        EXPECT_STATUS(mlc_pool_free(block, nullptr), MLC_ERR_DOUBLE_FREE);
    }
}

TEST_F(Pools, NothingAndTooMuchAreBothHandled) {
    const mlc_pool_t pool = make_pool();
    EXPECT_EQ(take(pool, 0), nullptr);
    EXPECT_OK(mlc_pool_free(nullptr, nullptr));
    void* block = &block;
    for (const std::size_t size : {SIZE_MAX, std::size_t{1} << 46}) {
        EXPECT_STATUS(mlc_pool_alloc(pool, size, nullptr, &block), MLC_ERR_NO_MEMORY);
    }
    EXPECT_EQ(block, &block);
}

TEST_F(Pools, BadAttributesAreRefused) {
    const auto create = [](void (*set)(mlc_pool_attr_t&)) {
        auto attr = sized<mlc_pool_attr_t>();
        set(attr);
        mlc_pool_t pool{};
        return mlc_pool_create(&attr, &pool);
    };
    using Attr = mlc_pool_attr_t;
    for (const auto set : std::initializer_list<void (*)(Attr&)>{
             [](Attr& attr) { attr.struct_size = 0; },
             [](Attr& attr) { attr.kind = MLC_KIND_HOST; },
             [](Attr& attr) { attr.flags = 1 << 9; },
             [](Attr& attr) { attr.device = 1; },
             [](Attr& attr) { attr.flags = MLC_POOL_HAS_DEVICE, attr.device = 999; },
             [](Attr& attr) { attr.handle_types = MLC_CAP_HANDLE_FD; },
         }) {
        EXPECT_STATUS(create(set), MLC_ERR_INVALID_ARGUMENT);
    }
    cuda.cuCtxSetCurrent(nullptr);
    EXPECT_STATUS(create([](Attr&) {}), MLC_ERR_NO_CONTEXT);
}

TEST_F(Pools, ALimitHoldsAndWhatWasFreedServesAgain) {
    for (const mlc_backing_t backing : kBackings) {
        const mlc_pool_t pool = make_pool(backing, 8 * kMiB);
        void* small = take(pool, 1);
        void* large = take(pool, 6 * kMiB);
        void* block = nullptr;
        EXPECT_STATUS(mlc_pool_alloc(pool, 2 * kMiB, nullptr, &block), MLC_ERR_NO_MEMORY);
        EXPECT_OK(mlc_pool_free(small, nullptr));
        EXPECT_OK(mlc_pool_free(large, nullptr));
        EXPECT_OK(mlc_pool_free(take(pool, 8 * kMiB), nullptr));
        EXPECT_EQ(about(pool).used_peak, 8 * kMiB);
    }
}

TEST_F(Pools, TrimGivesBackOnlyWhatIsUnused) {
    for (const mlc_backing_t backing : kBackings) {
        const mlc_pool_t pool = make_pool(backing);
        void* kept = take(pool, 1);
        EXPECT_OK(mlc_pool_free(take(pool, 100 * kMiB), nullptr));
        const std::size_t before = about(pool).reserved;
        EXPECT_OK(mlc_pool_trim(pool, before));
        EXPECT_EQ(about(pool).reserved, before);
        EXPECT_OK(mlc_pool_trim(pool, 0));
        EXPECT_LT(about(pool).reserved, before);
        EXPECT_EQ(mlc_kind(kept), MLC_KIND_DEVICE);
        EXPECT_OK(mlc_pool_free(kept, nullptr));
        EXPECT_OK(mlc_pool_trim(pool, 0));
        EXPECT_EQ(about(pool).reserved, 0);
        EXPECT_EQ(about(pool).reserved_peak, before);
    }
}

TEST_F(Pools, ADriverPoolIsExportableAndMarkedForDecompressionWhereThatIsKnown) {
    const mlc_pool_t pool = make_pool([](auto& attr) {
        attr.backing = MLC_BACKING_DRIVER;
        attr.handle_types = MLC_CAP_HANDLE_FD;
        attr.release_threshold = 64 * kMiB;
    });
    const mlc_pool_info_t info = about(pool);
    int fd = -1;
    cuda.cuMemPoolExportToShareableHandle(&fd, info.driver_pool, cuda::kHandleTypeFd, 0);
    EXPECT_EQ(close(fd), 0);
    std::uint64_t threshold = 0;
    drive("cuMemPoolGetAttribute", info.driver_pool, /*release threshold*/ 4, &threshold);
    EXPECT_EQ(threshold, 64 * kMiB);

    int algorithms = 0;
    try_driver("cuDeviceGetAttribute", &algorithms, /*decompression algorithms*/ 136, 0);
    EXPECT_EQ(info.decompress_engine, algorithms != 0);
    EXPECT_EQ(info.decompress_flag, state().driver_version >= 12080);
    void* block = take(pool, 1);
    const std::uint32_t capabilities = query(as_address(block)).info.capabilities;
    EXPECT_EQ((capabilities & MLC_CAP_DECOMPRESS) != 0, info.decompress_flag);
    EXPECT_OK(mlc_pool_free(block, nullptr));
}

TEST_F(Pools, EachKindHasOneDefaultPoolWhichCannotBeDestroyed) {
    mlc_pool_t current{}, by_device{}, pinned{};
    EXPECT_OK(mlc_pool_default(MLC_KIND_DEVICE, MLC_CURRENT_DEVICE, &current));
    EXPECT_OK(mlc_pool_default(MLC_KIND_PINNED, 0, &pinned));
    cuda.cuCtxSetCurrent(nullptr);
    EXPECT_OK(mlc_pool_default(MLC_KIND_DEVICE, 0, &by_device));
    EXPECT_EQ(current.value, by_device.value);
    EXPECT_EQ(about(pinned).kind, MLC_KIND_PINNED);
    EXPECT_STATUS(mlc_pool_destroy(current), MLC_ERR_INVALID_ARGUMENT);
    EXPECT_OK(mlc_pool_free(take(current, 1), nullptr));
    EXPECT_EQ(current_context(), nullptr);
}

TEST_F(PoolsSim, MemoryComesFromTheDeviceAskedFor) {
    for (const mlc_backing_t backing : kBackings) {
        const mlc_pool_t pool = make_pool([&](auto& attr) {
            attr.backing = backing;
            attr.flags = MLC_POOL_HAS_DEVICE;
            attr.device = 1;
        });
        void* block = take(pool, 1);
        EXPECT_EQ(query(as_address(block)).info.device, 1);
        EXPECT_OK(mlc_pool_free(block, nullptr));
    }
    for (const int device : {0, 1, 0, 1}) {
        void* block = mlc_torch_alloc(1, device, nullptr);
        EXPECT_EQ(query(as_address(block)).info.device, device);
        mlc_torch_free(block, 1, device, nullptr);
    }
    EXPECT_EQ(current_context(), primary);
}

TEST_F(PoolsSim, ReuseOnOneStreamCostsFiveQueriesAndOneRecord) {
    const mlc_pool_t pool = make_pool();
    const Stream stream = make_stream();
    EXPECT_OK(mlc_pool_free(take(pool, 4096, stream), stream));
    void* first = take(pool, 4096, stream);
    const std::uint64_t before = SIM(calls)(nullptr);
    const std::uint64_t records_before = SIM(calls)("cuEventRecord");
    EXPECT_OK(mlc_pool_free(first, stream));
    EXPECT_EQ(take(pool, 4096, stream), first);
    EXPECT_EQ(SIM(calls)("cuEventRecord") - records_before, 1);
    EXPECT_EQ(SIM(calls)(nullptr) - before, 6);
    EXPECT_OK(mlc_pool_free(first, stream));
}

TEST_F(Pools, ABlockThatIsAloneBeginsItsAllocation) {
    const mlc_pool_t pool = make_pool([](auto& attr) { attr.flags = MLC_POOL_ONE_BLOCK_PER_SLAB; });
    mlc_pool_t shared{};
    EXPECT_OK(mlc_pool_default(MLC_KIND_DEVICE, 0, &shared));
    std::vector<void*> blocks{take(shared, 1), take(shared, 2 * kMiB)};
    for (const std::size_t size : {std::size_t{512}, 2 * kMiB, 20 * kMiB}) {
        EXPECT_OK(mlc_pool_free(take(pool, 3 * size), nullptr));
        for (void* block : {take(pool, size), take(pool, size), take(pool, 2 * size),
                            mlc_torch_alloc(size, 0, nullptr), mlc_torch_alloc(size, 0, nullptr)}) {
            EXPECT_EQ(query(as_address(block)).info.base, block) << size << " bytes";
            blocks.push_back(block);
        }
    }
    for (void* block : blocks) EXPECT_OK(mlc_pool_free(block, nullptr));
}

TEST_F(Pools, APoolThatCannotGrowCutsSmallerBlocksFromALargeOnesSlab) {
    const mlc_pool_t pool = make_pool(MLC_BACKING_SLAB, 256 * kMiB);
    EXPECT_OK(mlc_pool_free(take(pool, 256 * kMiB), nullptr));
    for (void* block : {take(pool, 1), take(pool, 40 * kMiB), take(pool, 200 * kMiB)}) {
        EXPECT_OK(mlc_pool_free(block, nullptr));
    }
    EXPECT_OK(mlc_pool_free(take(pool, 256 * kMiB), nullptr));
    EXPECT_EQ(about(pool).reserved_peak, 256 * kMiB);
}

TEST_F(Pools, SegmentsThatPyTorchReleasesGoBackToTheDriver) {
    void* segment = mlc_torch_alloc(512 * kMiB, 0, nullptr);
    cuda.cuCtxSynchronize();
    mlc_torch_free(segment, 512 * kMiB, 0, nullptr);
    EXPECT_EQ(mlc_kind(segment), MLC_KIND_HOST);
}

TEST_F(PoolsSim, AFullDeviceTrimsRetriesAndThenFailsCleanly) {
    std::size_t available = 0, total = 0;
    drive("cuMemGetInfo_v2", &available, &total);
    const mlc_pool_t pool = make_pool();
    SIM(set_capacity)(0, total - available + 24 * kMiB);
    EXPECT_OK(mlc_pool_free(take(pool, 12 * kMiB), nullptr));
    void* block = take(pool, 20 * kMiB);
    void* refused = nullptr;
    EXPECT_STATUS(mlc_pool_alloc(pool, 20 * kMiB, nullptr, &refused), MLC_ERR_NO_MEMORY);
    EXPECT_EQ(about(pool).reserved, 20 * kMiB);
    EXPECT_OK(mlc_pool_free(block, nullptr));
    SIM(set_capacity)(0, total);
}

// Sizes are log-uniform from 256 bytes to 64 MiB.
class Trace : public Pools {
  protected:
    void play(mlc_pool_t pool, const std::vector<Stream>& streams, unsigned seed, int steps) {
        std::mt19937 random(seed);
        std::vector<char*> slots(300);
        const auto any_stream = [&] { return streams[random() % streams.size()]; };
        for (int step = 0; step < steps && !HasFailure(); ++step) {
            char*& slot = slots[random() % slots.size()];
            give(slot, any_stream());
            const auto size = static_cast<std::size_t>(std::exp2(8 + random() % 18000 / 1000.0));
            slot = static_cast<char*>(take(pool, size, any_stream()));
            claim(slot, size);
        }
        for (char* slot : slots) give(slot, any_stream());
    }

  private:
    void claim(char* block, std::size_t size) {
        EXPECT_EQ(query(as_address(block), size).status, MLC_OK) << "outside its slab";
        const std::lock_guard lock(mutex_);
        const auto above = ends_.lower_bound(block);
        EXPECT_TRUE(above == ends_.end() || block + size <= above->first) << "overlap";
        EXPECT_TRUE(above == ends_.begin() || std::prev(above)->second <= block) << "overlap";
        ends_[block] = block + size;
    }

    void give(char* block, Stream stream) {
        {
            const std::lock_guard lock(mutex_);
            ends_.erase(block);
        }
        EXPECT_OK(mlc_pool_free(block, stream));
    }

    std::mutex mutex_;
    std::map<char*, char*> ends_;
};
using TraceSim = Trace;
FIXTURE_NEEDS(TraceSim, .modes = kBistro);

TEST_F(TraceSim, OneStreamLeavesNoOverlapNoLeakAndNoSplitAndWastesLittle) {
    for (const unsigned seed : {1, 2, 3}) {
        const mlc_pool_t pool = make_pool();
        play(pool, {make_stream()}, seed, 8000);
        const mlc_pool_info_t info = about(pool);
        EXPECT_EQ(info.allocations, 8000);
        EXPECT_EQ(info.used + info.blocks, 0);
        EXPECT_EQ(info.free_ranges, info.slabs);
        const double waste = double(info.reserved_peak) / double(info.used_peak);
        std::printf("# seed %u: peak reserved over peak used is %.3f\n", seed, waste);
        EXPECT_LT(waste, 1.3);
        EXPECT_OK(mlc_pool_trim(pool, 0));
        EXPECT_EQ(about(pool).reserved, 0);
    }
}

TEST_F(TraceSim, AStreamThatFinishesNothingWastesLittleMore) {
    const mlc_pool_t pool = make_pool();
    const Stream stream = make_stream();
    const Gate gate(stream);
    play(pool, {stream}, 1, 8000);
    const mlc_pool_info_t info = about(pool);
    const double waste = double(info.reserved_peak) / double(info.used_peak);
    std::printf("# peak reserved over peak used is %.3f\n", waste);
    EXPECT_LT(waste, 1.5);
}

TEST_F(TraceSim, ManyThreadsAndStreamsLeaveNoOverlapAndNoLeak) {
    const mlc_pool_t pool = make_pool();
    std::vector<Stream> streams(80);
    for (Stream& stream : streams) stream = make_stream();
    {
        std::vector<std::jthread> threads;
        for (const unsigned seed : {4, 5, 6}) {
            threads.emplace_back([&, seed] { play(pool, streams, seed, 1500); });
        }
    }
    EXPECT_EQ(about(pool).used, 0);
    EXPECT_OK(mlc_pool_trim(pool, 0));
    EXPECT_EQ(about(pool).reserved + about(pool).slabs, 0);
}

TEST_F(Pools, PiecesFreedOnDifferentStreamsCoalesceBeforeThePoolGrows) {
    const mlc_pool_t pool = make_pool();
    void* pieces[4];
    for (void*& piece : pieces) piece = take(pool, 8 * kMiB);
    for (void* piece : pieces) EXPECT_OK(mlc_pool_free(piece, make_stream()));
    cuda.cuCtxSynchronize();
    void* whole = take(pool, 32 * kMiB);
    EXPECT_EQ(whole, pieces[0]);
    EXPECT_EQ(about(pool).reserved_peak, 32 * kMiB);
    EXPECT_OK(mlc_pool_free(whole, nullptr));
}

}  // namespace
}  // namespace mlc::test
