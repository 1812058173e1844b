// Blocks and markers that outlive what they came from.
#include <sys/wait.h>
#include <unistd.h>

#include "pool/fixture.hpp"

namespace mlc::test {
namespace {

TEST_F(Pools, ABlockOutlivesItsPoolsHandleAndItsMemoryGoesWithIt) {
    for (const mlc_backing_t backing : {MLC_BACKING_SLAB, MLC_BACKING_DRIVER}) {
        const mlc_pool_t pool = make_pool(backing);
        void* block = take(pool, 1);
        EXPECT_OK(mlc_pool_destroy(pool));
        make_pool();  // takes the handle's slot
        void* refused = nullptr;
        EXPECT_STATUS(mlc_pool_alloc(pool, 1, nullptr, &refused), MLC_ERR_STALE_HANDLE);
        EXPECT_STATUS(mlc_pool_destroy(pool), MLC_ERR_STALE_HANDLE);
        write(block, 7, nullptr);
        EXPECT_EQ(read(block, nullptr), 7);
        EXPECT_OK(mlc_pool_free(block, nullptr));
        EXPECT_EQ(mlc_kind(block), MLC_KIND_HOST);
    }
}

TEST_F(PoolsSim, AForkedChildFreesWithoutCallingTheDriver) {
    const mlc_pool_t pool = make_pool();
    void* block = take(pool, 1);
    const auto calls = SIM(calls);
    const pid_t child = fork();
    if (child == 0) {
        const std::uint64_t before = calls(nullptr);
        void* refused = nullptr;
        const bool right = mlc_pool_alloc(pool, 1, nullptr, &refused) == MLC_ERR_CONTEXT_GONE &&
                           mlc_pool_free(block, nullptr) == MLC_OK &&
                           mlc_pool_destroy(pool) == MLC_OK;
        _exit(right && calls(nullptr) == before ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_OK(mlc_pool_free(block, nullptr));
}

// These end contexts, which other tests keep things in, so the suite gives them a process.
class Teardown : public Pools {
  protected:
    struct Survivors {
        mlc_pool_t pool;
        Stream stream;
        std::vector<void*> blocks;
        mlc_marker_t marker;
    };

    Survivors make_survivors() {
        Survivors made{make_pool(), make_stream(), {}, {}};
        made.blocks = {take(made.pool, 1, made.stream), take(made.pool, 1),
                       take(make_pool(MLC_BACKING_DRIVER), 1, made.stream)};
        // Both streams now have something that the pool could hand out at once.
        for (Stream stream : {made.stream, Stream{}}) {
            EXPECT_OK(mlc_pool_free(take(made.pool, 4 * kMiB, stream), stream));
        }
        EXPECT_OK(mlc_marker_record_stream(made.stream, &made.marker));
        cuda.cuCtxSynchronize();
        return made;
    }

    static void expect_quiet_end(const Survivors& dead) {
        void* refused = nullptr;
        EXPECT_STATUS(mlc_pool_alloc(dead.pool, 4 * kMiB, nullptr, &refused), MLC_ERR_CONTEXT_GONE);
        for (void* block : dead.blocks) EXPECT_OK(mlc_pool_free(block, dead.stream));
        EXPECT_OK(mlc_pool_trim(dead.pool, 0));
        EXPECT_EQ(about(dead.pool).reserved, 0);
        EXPECT_OK(mlc_marker_wait(dead.marker));
        EXPECT_OK(mlc_marker_destroy(dead.marker));
    }
};

TEST_F(Teardown, ADestroyedContextIsNoticed) {
    Context context = nullptr;
    cuda.cuCtxCreate_v2(&context, 0, 0);
    const Survivors dead = make_survivors();
    cuda.cuCtxDestroy_v2(context);
    expect_quiet_end(dead);
}

TEST_F(Teardown, AResetIsNoticedThoughTheContextsHandleAndAddressesComeBack) {
    mlc_pool_t before{}, after{};
    EXPECT_OK(mlc_pool_default(MLC_KIND_DEVICE, 0, &before));
    const Survivors dead = make_survivors();
    cuda.cuDevicePrimaryCtxReset_v2(0);
    cuda.cuDevicePrimaryCtxRetain(&primary, 0);
    cuda.cuCtxSetCurrent(primary);

    EXPECT_OK(mlc_pool_default(MLC_KIND_DEVICE, 0, &after));
    EXPECT_NE(after.value, before.value) << "does a reset leave the context's id as it was?";
    void* block = take(after, 1);
    expect_quiet_end(dead);
    void* refused = nullptr;
    EXPECT_STATUS(mlc_pool_alloc(before, 1, nullptr, &refused), MLC_ERR_CONTEXT_GONE);
    EXPECT_STATUS(mlc_pool_destroy(before), MLC_ERR_INVALID_ARGUMENT);
    EXPECT_OK(mlc_pool_trim(before, 0));
    EXPECT_EQ(about(before).kind, MLC_KIND_DEVICE);
    EXPECT_EQ(about(after).blocks, 1);
    write(block, 7, nullptr);
    EXPECT_EQ(read(block, nullptr), 7);
    EXPECT_OK(mlc_pool_free(block, nullptr));
}

TEST_F(Teardown, AResetContextThatIsStillCurrentIsNoticed) {
    const Survivors dead = make_survivors();
    cuda.cuDevicePrimaryCtxReset_v2(0);
    expect_quiet_end(dead);
}

}  // namespace
}  // namespace mlc::test
