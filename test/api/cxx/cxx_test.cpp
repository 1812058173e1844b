#include <cuda.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <list>
#include <memlocus.hpp>
#include <numeric>
#include <optional>
#include <vector>

namespace memlocus {
namespace {

constexpr std::size_t kSize = 4096;

// Stand-ins for CCCL's types; cccl_resource.cpp has the real ones.
struct OnDevice {};
struct host_accessible {};  // NOLINT(readability-identifier-naming)
struct StreamRef {
    CUstream stream;
    CUstream get() const { return stream; }
};

template <class Action>
mlc_status_t status_of(Action action) {
    try {
        action();
    } catch (const Error& error) {
        return error.status();
    }
    return MLC_OK;
}

mlc_status_t status_of_pool(mlc_pool_t pool) {
    auto info = sized<mlc_pool_info_t>();
    return mlc_pool_get(pool, &info);
}

void allocate_and_free() {
    CUdeviceptr buffer = 0;
    ASSERT_EQ(cuMemAlloc(&buffer, kSize), CUDA_SUCCESS);
    ASSERT_EQ(cuMemFree(buffer), CUDA_SUCCESS);
}

class Cxx : public testing::Test {
  protected:
    void SetUp() override {
        CUcontext context = nullptr;
        ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
        ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
        ASSERT_EQ(cuCtxSetCurrent(context), CUDA_SUCCESS);
    }

    std::optional<Library> library_{std::in_place};
};

// Keeps a stream busy until it is opened.
class Gate {
  public:
    Gate() {
        EXPECT_EQ(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
        EXPECT_EQ(cuLaunchHostFunc(stream, pass, this), CUDA_SUCCESS);
    }
    ~Gate() {
        open = true;
        cuCtxSynchronize();
        cuStreamDestroy(stream);
    }

    CUstream stream = nullptr;
    std::atomic<bool> open{false};
    std::atomic<bool> passed{false};

  private:
    static void pass(void* self) {
        auto& gate = *static_cast<Gate*>(self);
        while (!gate.open) sched_yield();
        gate.passed = true;
    }
};

TEST_F(Cxx, AnErrorCarriesTheStatusAndNamesTheCall) {
    try {
        const Region region(nullptr, kSize);
        FAIL() << "nothing was thrown";
    } catch (const Error& error) {
        EXPECT_EQ(error.status(), MLC_ERR_RANGE_NULL);
        EXPECT_EQ(error.what(), "mlc_register: " + std::string(mlc_status_string(error.status())));
    }
}

TEST_F(Cxx, ASubscriptionOutlivesTheLibraryObjectAndEndsWithItself) {
    int frees = 0;
    std::optional<Subscription> first(std::in_place, MLC_EVENT_FREE, [&](auto&) { ++frees; });
    library_.reset();
    std::optional<Subscription> second(std::move(*first));
    first.reset();
    allocate_and_free();
    EXPECT_EQ(frees, 1);

    int later_frees = 0;
    *second = Subscription(MLC_EVENT_FREE, [&](auto&) { ++later_frees; });
    allocate_and_free();
    second.reset();
    allocate_and_free();
    EXPECT_EQ(frees, 1);
    EXPECT_EQ(later_frees, 1);
}

TEST_F(Cxx, AHandlerSurvivesDestroyingItsOwnSubscription) {
    auto calls = std::make_shared<int>(0);
    std::optional<Subscription> subscription;
    subscription.emplace(MLC_EVENT_ALLOC | MLC_EVENT_FREE, [&subscription, calls](auto&) {
        subscription.reset();
        *calls += static_cast<int>(calls.use_count());
    });
    allocate_and_free();
    EXPECT_EQ(*calls, 2) << "one call, whose captures were still alive";
    EXPECT_EQ(calls.use_count(), 1);
}

TEST_F(Cxx, ARegionLastsAsLongAsItsOwner) {
    const Block block(Pool(), kSize);
    char* const base = static_cast<char*>(block.data());
    Region region(base, 256, "first");
    EXPECT_STREQ(region.info().name, "first");
    const mlc_region_t first = region.handle();
    EXPECT_EQ(query(base).region.value, first.value);

    region = Region(base + 256, 256, "second");
    EXPECT_EQ(query(base + 256).region.value, region.handle().value);
    EXPECT_EQ(mlc_deregister(first), MLC_ERR_STALE_HANDLE);
}

TEST_F(Cxx, TheLastCopyOfAPoolDestroysItAndABlockFreesItself) {
    std::optional<Pool> pool(std::in_place);
    std::optional<Pool> copy = pool;
    const mlc_pool_t handle = pool->handle();
    pool.reset();
    {
        Block block(*copy, kSize);
        block = Block(*copy, 2 * kSize);
        EXPECT_EQ(block.size(), 2 * kSize);
        EXPECT_EQ(copy->info().blocks, 1U);
    }
    EXPECT_EQ(copy->info().blocks, 0U);
    copy->trim();
    EXPECT_EQ(copy->info().reserved, 0U);
    copy.reset();
    EXPECT_EQ(status_of_pool(handle), MLC_ERR_STALE_HANDLE);

    const mlc_pool_t shared = Pool::shared().handle();
    EXPECT_EQ(status_of_pool(shared), MLC_OK);
    EXPECT_EQ(Pool::shared().handle().value, shared.value);
}

TEST_F(Cxx, AMarkerIsReachedOnlyAfterTheWorkBeforeIt) {
    Gate gate;
    const Marker marker = Marker::of_stream(gate.stream);
    marker.hold_back(nullptr);
    const Marker behind = Marker::of_stream();
    EXPECT_FALSE(marker.reached());
    EXPECT_FALSE(behind.reached());
    gate.open = true;
    behind.wait();
    EXPECT_TRUE(gate.passed);
    EXPECT_TRUE(marker.reached());
}

TEST_F(Cxx, ContainersLiveInAPoolThatTheyKeepAlive) {
    for (const mlc_kind_t kind : {MLC_KIND_PINNED, MLC_KIND_MANAGED}) {
        std::vector<int, Allocator<int>> numbers{Allocator<int>(Pool(kind))};
        numbers.resize(1000, 3);
        const auto taken = std::move(numbers);
        const std::list<int, Allocator<int>> nodes(3, 1, taken.get_allocator());
        EXPECT_EQ(std::accumulate(taken.begin(), taken.end(), 0), 3000);
        EXPECT_EQ(mlc_kind(taken.data()), kind);
        EXPECT_EQ(mlc_kind(&nodes.back()), kind);
        EXPECT_EQ(taken.get_allocator().pool().info().blocks, 4U);
        EXPECT_TRUE(Allocator<char>(taken.get_allocator()) == nodes.get_allocator());
        EXPECT_TRUE(Allocator<char>(Pool(kind)) != nodes.get_allocator());
    }
}

TEST_F(Cxx, ADevicePoolIsRefusedToWhatTheCpuWouldTouch) {
    using Numbers = std::vector<int, Allocator<int>>;
    using Both = Resource<OnDevice, host_accessible>;
    EXPECT_EQ(status_of([] { Numbers(10, Allocator<int>(Pool())); }), MLC_ERR_WRONG_KIND);
    EXPECT_EQ(status_of([] { Both{Pool()}; }), MLC_ERR_WRONG_KIND);
    EXPECT_EQ(status_of([] { Both{Pool(MLC_KIND_MANAGED)}; }), MLC_OK);
}

TEST_F(Cxx, AContainerNeitherWaitsForAKernelNorGetsMemoryThatOneMayUse) {
    const Allocator<int> pinned{Pool(MLC_KIND_PINNED)};
    std::optional<std::vector<int, Allocator<int>>> first(std::in_place, 1000, pinned);
    const int* const in_use = first->data();
    const Gate gate;
    first.reset();
    const std::vector<int, Allocator<int>> second(1000, pinned);
    EXPECT_NE(second.data(), in_use);
    EXPECT_FALSE(gate.passed);
}

TEST_F(Cxx, RunningOutIsBadAllocWhereCallersExpectThat) {
    auto attr = sized<mlc_pool_attr_t>();
    attr.kind = MLC_KIND_PINNED;
    attr.limit = 4 << 20;
    const Pool pool(attr);
    EXPECT_EQ(status_of([&] { Block(pool, 2 * attr.limit); }), MLC_ERR_NO_MEMORY);
    EXPECT_THROW((void)Allocator<char>(pool).allocate(2 * attr.limit), std::bad_alloc);
    EXPECT_THROW((void)Allocator<int>(pool).allocate(SIZE_MAX / 2), std::bad_array_new_length);
    EXPECT_THROW((void)Resource<>(pool).allocate(2 * attr.limit), std::bad_alloc);
    EXPECT_EQ(status_of([&] { (void)Resource<>(pool).allocate(kSize, 512); }), MLC_ERR_LIMIT);
}

TEST_F(Cxx, AResourceAllocatesInStreamOrderInBothSpellings) {
    Resource<OnDevice> resource{Pool()};
    resource.deallocate_sync(resource.allocate_sync(kSize), kSize);
    resource.pool().trim();
    CUstream stream = nullptr;
    ASSERT_EQ(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
    const StreamRef ref{stream};

    void* block = resource.allocate(ref, kSize);
    const std::uint64_t waits = resource.pool().info().waits;
    resource.deallocate_async(block, kSize, 256, ref);
    EXPECT_EQ(resource.allocate_async(kSize, 256, ref), block);
    resource.deallocate(ref, block, kSize);
    EXPECT_EQ(resource.pool().info().blocks, 0U);
    EXPECT_EQ(resource.pool().info().waits, waits);
    EXPECT_TRUE(resource == Resource<OnDevice>(resource.pool()));
    cuStreamDestroy(stream);
}

// One of everything, to be destroyed by number.
struct Objects {
    static constexpr int kCount = 5;

    void destroy(int which) {
        if (which == 0) library.reset();
        if (which == 1) pool.reset();
        if (which == 2) block.reset();
        if (which == 3) region.reset();
        if (which == 4) subscription.reset();
    }

    std::optional<Library> library{std::in_place};
    std::optional<Pool> pool{std::in_place};
    std::optional<Block> block{std::in_place, *pool, kSize};
    std::optional<Region> region{std::in_place, block->data(), kSize};
    std::optional<Subscription> subscription{std::in_place, MLC_EVENT_FREE, [](auto&) {}};
    Marker marker = Marker::of_context();
};

TEST_F(Cxx, EveryOrderOfDestructionReleasesEverything) {
    library_.reset();
    std::array<int, Objects::kCount> order{};
    std::iota(order.begin(), order.end(), 0);
    do {
        SCOPED_TRACE(testing::PrintToString(order));
        Objects objects;
        const void* data = objects.block->data();
        const mlc_region_t region = objects.region->handle();
        for (const int which : order) objects.destroy(which);
        ASSERT_EQ(mlc_kind(data), MLC_KIND_HOST) << "the slab was not given back";
        ASSERT_EQ(mlc_deregister(region), MLC_ERR_STALE_HANDLE);
    } while (std::next_permutation(order.begin(), order.end()));
}

TEST_F(Cxx, ObjectsOutliveTheirContext) {
    Objects objects;
    ASSERT_EQ(cuDevicePrimaryCtxReset(0), CUDA_SUCCESS);
    EXPECT_TRUE(objects.region->info().expired);
    EXPECT_TRUE(objects.marker.reached());
    EXPECT_EQ(status_of([&] { Block(*objects.pool, kSize); }), MLC_ERR_CONTEXT_GONE);
}

}  // namespace
}  // namespace memlocus
