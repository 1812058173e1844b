// A slab pool beside CUDA's own, which the driver backing is. It has no wait that CUDA's lacks, and
// takes at most twice the memory.
#include <thread>

#include "pool/fixture.hpp"
#include "stream/gate.hpp"

namespace mlc::test {
namespace {

constexpr mlc_backing_t kBackings[] = {MLC_BACKING_DRIVER, MLC_BACKING_SLAB};

class BesideCuda : public GatedStreams<Pools> {
  protected:
    bool is_held(Stream stream) const { return cuda.cuStreamQuery.attempt(stream) != 0; }

    static void cycle(mlc_pool_t pool, std::size_t size, Stream stream) {
        EXPECT_OK(mlc_pool_free(take(pool, size, stream), stream));
    }

    // On the simulated driver a needless wait hangs. On a GPU it outlasts the gate.
    void expect_to_pass(mlc_pool_t pool, std::size_t size, Stream stream, Stream gated) {
        cycle(pool, size, stream);
        cuda.cuStreamSynchronize(stream);
        EXPECT_TRUE(is_held(gated));
    }

    void expect_at_most_twice_cudas_peak(const std::function<void(mlc_pool_t)>& play) {
        EXPECT_LE(peak_over_cudas(play), 2);
    }

    double peak_over_cudas(const std::function<void(mlc_pool_t)>& play) {
        std::size_t peaks[2] = {};
        for (const mlc_backing_t backing : kBackings) {
            const mlc_pool_t pool = make_pool(backing);
            const Gate gate(side);
            play(pool);
            EXPECT_TRUE(is_held(side));
            peaks[backing] = about(pool).reserved_peak;
            gate.open();
            cuda.cuCtxSynchronize();
            EXPECT_OK(mlc_pool_trim(pool, 0));
        }
        return static_cast<double>(peaks[MLC_BACKING_SLAB]) /
               static_cast<double>(peaks[MLC_BACKING_DRIVER]);
    }

    // Fills the device, except for about `room` bytes.
    void leave_only(std::size_t room) {
        std::size_t available = 0, total = 0;
        drive("cuMemGetInfo_v2", &available, &total);
        cuda.cuMemAlloc_v2(&ballast_, available - room);
    }

    ~BesideCuda() override { cuda.cuMemFree_v2.attempt(ballast_); }

  private:
    cuda::DevicePointer ballast_ = 0;
};
using BesideCudaSim = BesideCuda;

TEST_F(BesideCuda, WorkQueuedAfterAFreeHoldsUpNobody) {
    for (const mlc_backing_t backing : kBackings) {
        for (const Stream first : {side, Stream{}}) {
            for (const std::size_t limit : {std::size_t{0}, 32 * kMiB}) {
                const mlc_pool_t pool = make_pool(backing, limit);
                cycle(pool, 32 * kMiB, first);
                const Gate gate(first);
                expect_to_pass(pool, 32 * kMiB, other, first);
            }
        }
    }
}

TEST_F(BesideCuda, UnfinishedFreesHoldUpNoUnrelatedStream) {
    for (const mlc_backing_t backing : kBackings) {
        const mlc_pool_t pool = make_pool(backing);
        const Stream second = make_stream(), third = make_stream();
        const Gate gates[] = {Gate(side), Gate(second), Gate(third)};
        for (Stream stream : {side, second, third}) cycle(pool, 64 * kMiB, stream);
        expect_to_pass(pool, 64 * kMiB, other, side);
    }
}

TEST_F(BesideCuda, UnfinishedFreesHoldUpNoUnrelatedBusyStream) {
    for (const mlc_backing_t backing : kBackings) {
        const mlc_pool_t pool = make_pool(backing);
        const Stream second = make_stream(), third = make_stream();
        const Gate gates[] = {Gate(side), Gate(second), Gate(third), Gate(other)};
        for (Stream stream : {side, second, third, other}) cycle(pool, 64 * kMiB, stream);
        gates[3].open();
        cuda.cuStreamSynchronize(other);
        for (Stream stream : {side, second, third}) EXPECT_TRUE(is_held(stream));
    }
}

TEST_F(BesideCuda, AFullPoolWaitsForTheFreeThatItReusesAndNotForALaterOne) {
    const mlc_pool_t pool = make_pool(MLC_BACKING_SLAB, 32 * kMiB);
    void* early = take(pool, 8 * kMiB, side);
    void* late = take(pool, 24 * kMiB, side);
    const Gate first(side);
    EXPECT_OK(mlc_pool_free(early, side));
    const Gate second(side);
    EXPECT_OK(mlc_pool_free(late, side));
    EXPECT_EQ(take(pool, 8 * kMiB, other), early);
    EXPECT_TRUE(is_held(other));
    first.open();
    cuda.cuStreamSynchronize(other);
    EXPECT_TRUE(is_held(side));
    EXPECT_OK(mlc_pool_free(early, other));
}

TEST_F(BesideCuda, ARequestThatCannotBeServedFailsWithoutWaiting) {
    for (const mlc_backing_t backing : kBackings) {
        const mlc_pool_t pool = make_pool(backing, 64 * kMiB);
        cycle(pool, 32 * kMiB, other);
        const Gate gate(side);
        void* refused = nullptr;
        EXPECT_STATUS(mlc_pool_alloc(pool, 96 * kMiB, other, &refused), MLC_ERR_NO_MEMORY);
        const mlc_pool_t unlimited = make_pool(backing);
        cycle(unlimited, 32 * kMiB, other);
        EXPECT_STATUS(mlc_pool_alloc(unlimited, 1024 * 1024 * kMiB, other, &refused),
                      MLC_ERR_NO_MEMORY);
        EXPECT_TRUE(is_held(side));
    }
}

TEST_F(BesideCuda, AnotherThreadFreesAndSynchronisesBesideAKernel) {
    for (const mlc_backing_t backing : kBackings) {
        const mlc_pool_t pool = make_pool(backing);
        void* block = take(pool, 64 * kMiB, other);
        const Gate gate(side);
        std::jthread([&] {
            cuda.cuCtxSetCurrent(primary);
            EXPECT_OK(mlc_pool_free(block, other));
            expect_to_pass(pool, 100 * kMiB, other, side);
        }).join();
    }
}

// Where memlocus cannot see that the context is busy, the kernel is before the pool's own free.
TEST_F(BesideCuda, NoSlabIsFreedBesideAKernelAndAllAreOnceItEnds) {
    const mlc_pool_t pool = make_pool(MLC_BACKING_SLAB, 64 * kMiB);
    const Stream stream = has_context_events() ? other : side;
    void* block = take(pool, 32 * kMiB, stream);
    {
        const Gate gate(side), second(side);  // on a GPU, one ends before the pool's patience
        EXPECT_OK(mlc_pool_free(block, stream));
        void* refused = nullptr;
        EXPECT_STATUS(mlc_pool_alloc(pool, 64 * kMiB, other, &refused), MLC_ERR_NO_MEMORY);
        EXPECT_OK(mlc_pool_trim(pool, 0));
        EXPECT_TRUE(is_held(side));
        EXPECT_EQ(about(pool).reserved, 32 * kMiB);
    }
    cycle(pool, 64 * kMiB, other);
}

TEST_F(BesideCuda, APoolThatIsDestroyedBesideAKernelGivesItsMemoryBackLater) {
    const mlc_pool_t pool = make_pool(), next = make_pool();
    void* block = take(pool, 32 * kMiB, side);
    {
        const Gate gate(side);
        EXPECT_OK(mlc_pool_free(block, side));
        EXPECT_OK(mlc_pool_destroy(pool));
        EXPECT_TRUE(is_held(side));
        EXPECT_EQ(mlc_kind(block), MLC_KIND_DEVICE);
    }
    EXPECT_OK(mlc_pool_trim(next, 0));
    EXPECT_EQ(mlc_kind(block), MLC_KIND_HOST);
}

TEST_F(BesideCuda, ABufferGrowsOnABusyStream) {
    expect_at_most_twice_cudas_peak([&](mlc_pool_t pool) {
        for (std::size_t size = 100; size < 300; size += 2) cycle(pool, size * kMiB, side);
    });
}

struct Growth {
    std::size_t from, to, step;  // MiB
};
constexpr Growth kGrowths[] = {{1, 60, 1},    {2, 140, 2},   {10, 400, 10},
                               {70, 700, 30}, {64, 520, 64}, {100, 940, 7}};

TEST_F(BesideCuda, ABufferThatGrowsBetweenKernelsLeavesNoSlabsBehind) {
    for (const Growth& growth : kGrowths) {
        std::size_t peaks[2] = {};
        for (const mlc_backing_t backing : kBackings) {
            const mlc_pool_t pool = make_pool(backing);
            for (std::size_t size = growth.from; size <= growth.to; size += growth.step) {
                cycle(pool, size * kMiB, side);
                cuda.cuStreamSynchronize(side);
                if (!has_context_events()) mlc_pool_trim(pool, 0);
            }
            peaks[backing] = about(pool).reserved_peak / kMiB;
            EXPECT_OK(mlc_pool_trim(pool, 0));
        }
        EXPECT_LE(peaks[MLC_BACKING_SLAB], 2 * peaks[MLC_BACKING_DRIVER]) << "to " << growth.to;
    }
}

// Slabs can be neither joined nor freed here. If each is r times the last, they come to
// r * r / (r - 1) times the buffer at worst, which is four or more.
TEST_F(BesideCuda, ABufferThatGrowsFarOnABusyStreamLeavesFewSlabsBehind) {
    for (const Growth& growth : kGrowths) {
        const double ratio = peak_over_cudas([&](mlc_pool_t pool) {
            for (std::size_t size = growth.from; size <= growth.to; size += growth.step) {
                cycle(pool, size * kMiB, side);
            }
        });
        EXPECT_LE(ratio, 4.1) << "to " << growth.to;
    }
}

TEST_F(BesideCuda, ABufferShrinksOnABusyStream) {
    expect_at_most_twice_cudas_peak([&](mlc_pool_t pool) {
        for (std::size_t size = 298; size >= 100; size -= 2) cycle(pool, size * kMiB, side);
    });
}

TEST_F(BesideCuda, ABufferPassesBetweenTwoStreamsByEventsThatHooksSee) {
    Handle event = nullptr;
    cuda.cuEventCreate(&event, cuda::kEventDisableTiming);
    for (const std::size_t size : {kMiB, 20 * kMiB, 64 * kMiB, 200 * kMiB}) {
        const double ratio = peak_over_cudas([&](mlc_pool_t pool) {
            for (int turn = 0; turn < (has_entry_hooks() ? 100 : 4); ++turn) {
                const Stream from = turn % 2 == 0 ? side : other;
                const Stream to = from == side ? other : side;
                void* block = take(pool, size, from);
                cuda.cuEventRecord(event, from);
                cuda.cuStreamWaitEvent(to, event, 0);
                EXPECT_OK(mlc_pool_free(block, to));
                cycle(pool, size, to);
                cuda.cuEventRecord(event, to);
                cuda.cuStreamWaitEvent(from, event, 0);
                cycle(pool, size, from);
                cuda.cuEventRecord(event, from);
                cuda.cuStreamWaitEvent(to, event, 0);
            }
            EXPECT_EQ(about(pool).waits, 0);
        });
        EXPECT_LE(ratio, has_entry_hooks() ? 2 : 4) << size << " bytes";
    }
}

TEST_F(BesideCuda, ASmallBlockDoesNotKeepALargeOnesMemory) {
    for (const mlc_backing_t backing : kBackings) {
        const mlc_pool_t pool = make_pool(backing);
        cycle(pool, 1024 * kMiB, side);
        void* small = take(pool, 4 * kMiB, side);
        cuda.cuStreamSynchronize(side);
        EXPECT_OK(mlc_pool_trim(pool, 0));
        EXPECT_EQ(about(pool).reserved, 32 * kMiB);
        EXPECT_OK(mlc_pool_free(small, side));
    }
}

TEST_F(BesideCuda, UnusedSlabsGoToAnAllocatorThatRunsOutButNotBesideAKernel) {
    const mlc_pool_t pool = make_pool();
    const mlc_pool_t others[] = {make_pool(MLC_BACKING_DRIVER), make_pool(MLC_BACKING_SLAB)};
    leave_only(3000 * kMiB);
    const auto takes_from = [&](mlc_pool_t source) {
        void* block = nullptr;
        if (mlc_pool_alloc(source, 2000 * kMiB, other, &block) != MLC_OK) return false;
        return mlc_pool_free(block, other) == MLC_OK && mlc_pool_trim(source, 0) == MLC_OK;
    };
    const std::function<bool()> allocators[] = {
        [&] {
            cuda::DevicePointer plain = 0;
            return cuda.cuMemAlloc_v2.attempt(&plain, 2000 * kMiB) == 0 &&
                   cuda.cuMemFree_v2.attempt(plain) == 0;
        },
        [&] { return takes_from(others[0]); }, [&] { return takes_from(others[1]); }};
    for (const auto& allocates : allocators) {
        cycle(pool, 2000 * kMiB, other);
        {
            const Gate gate(side);
            EXPECT_FALSE(allocates());
            EXPECT_TRUE(is_held(side));
        }
        cuda.cuCtxSynchronize();
        EXPECT_EQ(allocates(), has_context_events());
        EXPECT_EQ(about(pool).reserved == 0, has_context_events());
    }
}

TEST_F(BesideCuda, AnAllocatorThatRunsOutOutwaitsAShortKernel) {
    const mlc_pool_t pool = make_pool();
    leave_only(3000 * kMiB);
    cycle(pool, 2000 * kMiB, other);
    Gate gate(side);
    const std::jthread opener([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        gate.open();
    });
    cuda::DevicePointer plain = 0;
    EXPECT_EQ(cuda.cuMemAlloc_v2.attempt(&plain, 2000 * kMiB) == 0, has_context_events());
    if (plain != 0) cuda.cuMemFree_v2(plain);
}

TEST_F(BesideCudaSim, UnusedSlabsGoToArraysAndStacksThatRunOut) {
    const mlc_pool_t pool = make_pool();
    for (const char* entry :
         {"cuArrayCreate_v2", "cuArray3DCreate_v2", "cuMipmappedArrayCreate", "cuCtxSetLimit"}) {
        cycle(pool, 100 * kMiB, other);
        SIM(fail)(entry, 1, cuda::kOutOfMemory);
        const auto call = reinterpret_cast<cuda::Result (*)(void*, void*, unsigned)>(
            dlsym(dlopen("libcuda.so.1", RTLD_LAZY), entry));
        EXPECT_EQ(call(nullptr, nullptr, 0) != cuda::kOutOfMemory, has_context_events()) << entry;
        EXPECT_EQ(about(pool).reserved == 0, has_context_events()) << entry;
    }
}

TEST_F(BesideCudaSim, APoolThatMayNotWaitFreesNoOtherPoolsSlab) {
    const mlc_pool_t pool = make_pool();
    const mlc_pool_t hurried = make_pool([](auto& attr) { attr.flags = MLC_POOL_NO_CONTEXT_WAIT; });
    leave_only(300 * kMiB);
    cycle(pool, 200 * kMiB, side);
    void* refused = nullptr;
    EXPECT_STATUS(mlc_pool_alloc(hurried, 200 * kMiB, side, &refused), MLC_ERR_NO_MEMORY);
    EXPECT_EQ(about(pool).reserved, 200 * kMiB);
}

TEST_F(BesideCudaSim, AfterHalfTheDeviceIsFreedMoreThanHalfCanBeHad) {
    leave_only(2000 * kMiB);
    for (const mlc_backing_t backing : kBackings) {
        for (const bool trims : {true, false}) {
            const mlc_pool_t pool = make_pool(backing);
            cycle(pool, 1000 * kMiB, side);
            void* small = take(pool, 4 * kMiB, side);
            if (trims) {
                EXPECT_OK(mlc_pool_trim(pool, 0));
            }
            cycle(pool, 1200 * kMiB, side);
            EXPECT_OK(mlc_pool_free(small, side));
            EXPECT_OK(mlc_pool_destroy(pool));
        }
    }
}

}  // namespace
}  // namespace mlc::test
