// Many blocks, pools, streams and contexts.
#include <malloc.h>

#include "pool/fixture.hpp"

namespace mlc::test {
namespace {

using ScaleSim = Pools;
FIXTURE_NEEDS(ScaleSim, .modes = kBistro);

TEST_F(ScaleSim, TwoStreamsFillAPoolWithoutWaitingOrWaste) {
    constexpr std::size_t kBlocks = 6600;
    constexpr std::size_t kInOneSlab = 33;
    const mlc_pool_t pool = make_pool();
    const Stream streams[] = {make_stream(), make_stream()};
    std::vector<void*> blocks(kBlocks);
    for (std::size_t i = 0; i < kBlocks; ++i) blocks[i] = take(pool, 62'000, streams[i % 2]);
    EXPECT_EQ(about(pool).slabs, kBlocks / kInOneSlab);
    EXPECT_EQ(about(pool).waits, 0);
    for (std::size_t i = 0; i < kBlocks; ++i) EXPECT_OK(mlc_pool_free(blocks[i], streams[i % 2]));
}

TEST_F(ScaleSim, DestroyingAPoolAsksTheDriverNothingAboutOtherClosedPools) {
    std::vector<void*> blocks;
    std::vector<std::uint64_t> costs;
    for (int i = 0; i < 100; ++i) {
        const mlc_pool_t pool = make_pool();
        blocks.push_back(take(pool, 1));
        const std::uint64_t before = SIM(calls)(nullptr);
        EXPECT_OK(mlc_pool_destroy(pool));
        costs.push_back(SIM(calls)(nullptr) - before);
    }
    EXPECT_EQ(costs.back(), costs[1]);
    for (void* block : blocks) EXPECT_OK(mlc_pool_free(block, nullptr));
}

TEST_F(ScaleSim, ThePoolLetsGoOfTheEventsOfStreamsThatHaveEnded) {
    const auto events = [] {
        return SIM(calls)("cuEventCreate") - SIM(calls)("cuEventDestroy_v2");
    };
    const mlc_pool_t pool = make_pool();
    const std::uint64_t before = events();
    for (int i = 0; i < 300; ++i) {
        const Stream stream = make_stream();
        EXPECT_OK(mlc_pool_free(take(pool, 4096, stream), stream));
        cuda.cuStreamDestroy_v2(stream);
    }
    EXPECT_LE(events() - before, 64);
    EXPECT_EQ(about(pool).slabs, 1);
    EXPECT_OK(mlc_pool_destroy(pool));
    EXPECT_EQ(events(), before);
}

TEST_F(ScaleSim, DefaultPoolsGoWithTheirContexts) {
    // The simulated driver keeps a little of each context, so rounds without a pool are the
    // control.
    const auto growth = [&](bool with_pool) {
        const auto before = static_cast<std::int64_t>(mallinfo2().uordblks);
        for (int round = 0; round < 100; ++round) {
            Context context = nullptr;
            mlc_pool_t pool{};
            cuda.cuCtxCreate_v2(&context, 0, 0);
            if (with_pool) {
                EXPECT_OK(mlc_pool_default(MLC_KIND_DEVICE, MLC_CURRENT_DEVICE, &pool));
                EXPECT_OK(mlc_pool_free(take(pool, 1), nullptr));
            }
            cuda.cuCtxDestroy_v2(context);
        }
        return (static_cast<std::int64_t>(mallinfo2().uordblks) - before) / 100;
    };
    growth(true);
    const std::int64_t control = growth(false);
    EXPECT_LT(growth(true) - control, 64) << "bytes for each context";
}

}  // namespace
}  // namespace mlc::test
