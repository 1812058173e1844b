// Stream order, graph capture and the end of a context. These pass on the driver's own pools too.
#include "zero_copy/pools/fixture.hpp"

namespace mlc::test {
namespace {

using Order = GatedStreams<CudaPools>;
using Capture = CudaPools;

bool is_busy(Stream stream) { return try_driver("cuStreamQuery", stream) == tools::kNotReady; }

TEST_F(Order, AStreamReusesItsOwnBlockAtOnce) {
    const DevicePointer first = take(pool, 16 * kMiB, side);
    const Gate gate(side);
    cuda.cuMemFreeAsync(first, side);
    const DevicePointer second = take(pool, 16 * kMiB, side);
    // The simulation's own pools keep a block until its free has finished.
    EXPECT_EQ(second == first, is_zero_copy() || SIM(calls) == nullptr);
    EXPECT_TRUE(is_busy(side));
    cuda.cuMemFreeAsync(second, side);
}

// A kernel may be waiting for the other stream, so that one must not wait for the kernel.
TEST_F(Order, AnotherStreamNeitherGetsABusyBlockNorWaitsForIt) {
    const DevicePointer first = take(pool, 32 * kMiB, side);
    const Gate gate(side);
    write(as_pointer(first), kFirst, side);
    cuda.cuMemFreeAsync(first, side);

    const DevicePointer second = take(pool, 32 * kMiB, other);
    write(as_pointer(second), kSecond, other);
    EXPECT_EQ(read(as_pointer(second), other), kSecond);
    EXPECT_TRUE(is_busy(side));
    gate.open();
    cuda.cuStreamSynchronize(side);
    EXPECT_EQ(read(as_pointer(second), other), kSecond);
    cuda.cuMemFreeAsync(second, other);
}

TEST_F(Order, AnotherStreamReusesABlockWhoseFreeHasFinished) {
    keep_everything();
    cuda.cuMemFreeAsync(take(pool, 64 * kMiB, side), side);
    cuda.cuStreamSynchronize(side);
    cuda.cuMemFreeAsync(take(pool, 64 * kMiB, other), other);
    EXPECT_EQ(reserved(), 64 * kMiB);
}

TEST_F(Order, NothingThatGivesMemoryBackWaitsForAnUnrelatedKernel) {
    const Handle doomed = make_pool();
    give(take(doomed, 64 * kMiB, stream));
    const DevicePointer block = take(64 * kMiB);
    const Gate gate(side);
    give(take(64 * kMiB));
    cuda.cuStreamSynchronize(stream);
    cuda.cuMemFree_v2(block);
    cuda.cuMemPoolTrimTo(pool, 0);
    destroy(doomed);
    give(take(128 * kMiB));
    EXPECT_TRUE(is_busy(side));
    gate.open();
    cuda.cuCtxSynchronize();
    EXPECT_LE(reserved(), warm_reserve());
}

TEST_F(Capture, AnAllocationBelongsToTheGraph) {
    Handle graph = nullptr, executable = nullptr;
    cuda.cuStreamBeginCapture_v2(stream, tools::kCaptureThreadLocal);
    const DevicePointer block = take(default_pool, 4096, stream);
    write(as_pointer(block), kFirst, stream);
    cuda.cuStreamEndCapture(stream, &graph);
    cuda.cuGraphInstantiateWithFlags(&executable, graph, 0);
    cuda.cuGraphLaunch(executable, stream);
    EXPECT_EQ(read(as_pointer(block), stream), kFirst);
    EXPECT_EQ(query(block).info.origin, MLC_ORIGIN_GRAPH);
    EXPECT_EQ(get(default_pool, PoolAttribute::kUsed), 0);
    give(block);
    cuda.cuGraphExecDestroy(executable);
    cuda.cuGraphDestroy(graph);
}

TEST_F(Capture, AnOlderBlockCannotBeFreedInIt) {
    const DevicePointer block = take(4096);
    Handle graph = nullptr;
    cuda.cuStreamBeginCapture_v2(stream, tools::kCaptureThreadLocal);
    EXPECT_EQ(cuda.cuMemFreeAsync.attempt(block, stream), kInvalidValue);
    if (cuda.cuStreamEndCapture.attempt(stream, &graph) == kSuccess) cuda.cuGraphDestroy(graph);
    EXPECT_EQ(used(), 4096);
    give(block);
}

TEST_F(Capture, AGlobalOneForbidsAllocatingOnOtherStreams) {
    give(take(4096));
    const Stream capturing = make_stream();
    Handle graph = nullptr;
    cuda.cuStreamBeginCapture_v2(capturing, /*global*/ 0);
    EXPECT_EQ(try_take(pool, 4096), tools::kCaptureUnsupported);
    EXPECT_EQ(cuda.cuStreamEndCapture.attempt(capturing, &graph), tools::kCaptureInvalidated);
}

TEST_F(Capture, ARelaxedOneSurvivesThePoolsUseOnOtherStreams) {
    const Stream capturing = make_stream();
    Handle graph = nullptr;
    cuda.cuStreamBeginCapture_v2(capturing, tools::kCaptureRelaxed);
    const DevicePointer block = take(64 * kMiB);
    EXPECT_EQ(offers_legacy_ipc(block), is_zero_copy());
    give(block);
    cuda.cuStreamSynchronize(stream);
    cuda.cuMemPoolTrimTo(pool, 0);
    cuda.cuStreamEndCapture(capturing, &graph);
    cuda.cuGraphDestroy(graph);
}

class ContextEnd : public CudaPools {
  protected:
    // Blocks of both classes, each with its number in its last word.
    void take_blocks() {
        for (const std::size_t size :
             {std::size_t{4096}, std::size_t{8192}, 16 * kMiB, 70 * kMiB}) {
            blocks_.push_back(Range::at(take(size), size));
            write(last_word(blocks_.back()), blocks_.size(), stream);
        }
        cuda.cuStreamSynchronize(stream);
    }

    void enter_primary() {
        cuda.cuDevicePrimaryCtxRetain(&primary, 0);
        cuda.cuCtxSetCurrent(primary);
        stream = make_stream();
    }

    void expect_blocks_intact_and_free_them() {
        EXPECT_EQ(used(), 86 * kMiB + 12288);
        const DevicePointer later = take(16 * kMiB);
        EXPECT_EQ(offers_legacy_ipc(later), is_zero_copy());
        give(later);
        std::uint32_t number = 0;
        for (const Range block : blocks_) {
            EXPECT_EQ(read(last_word(block), stream), ++number);
            EXPECT_EQ(query(block.begin, block.length()).status, MLC_OK);
            EXPECT_EQ(kind(block.begin), MLC_KIND_DEVICE);
            EXPECT_EQ(pool_of(block.begin), pool);
            give(block.begin);
        }
        cuda.cuCtxSynchronize();
        EXPECT_EQ(used(), 0);
        cuda.cuMemPoolTrimTo(pool, 0);
        EXPECT_EQ(reserved(), 0);
    }

  private:
    static void* last_word(Range block) { return as_pointer(block.end - 4); }

    std::vector<Range> blocks_;
};
FIXTURE_NEEDS(ContextEnd, .own_process = true);

TEST_F(ContextEnd, BlocksAndSettingsOutliveResets) {
    keep_everything();
    give(take(200 * kMiB));
    take_blocks();
    for (int round = 0; round < 2; ++round) {
        cuda.cuDevicePrimaryCtxReset_v2(0);
        enter_primary();
    }
    EXPECT_EQ(get(pool, PoolAttribute::kReleaseThreshold), ~0ULL);
    expect_blocks_intact_and_free_them();
}

TEST_F(ContextEnd, BlocksOutliveTheContextThatAllocatedThem) {
    Context own = nullptr;
    cuda.cuCtxCreate_v2(&own, 0, 0);
    stream = make_stream();
    take_blocks();
    cuda.cuCtxDestroy_v2(own);
    enter_primary();
    expect_blocks_intact_and_free_them();
}

using LastRelease = ContextEnd;
FIXTURE_NEEDS(LastRelease, .own_process = true);

TEST_F(LastRelease, BlocksOutliveItAndTheContextEndsWithoutThem) {
    take_blocks();
    cuda.cuDevicePrimaryCtxRelease_v2(0);
    enter_primary();
    expect_blocks_intact_and_free_them();

    give(take(4096));
    cuda.cuDevicePrimaryCtxRelease_v2(0);
    unsigned flags = 0;
    int active = 1;
    cuda.cuDevicePrimaryCtxGetState(0, &flags, &active);
    EXPECT_EQ(active, 0);
    enter_primary();
    const DevicePointer block = take(4096);
    write(as_pointer(block), kFirst, stream);
    EXPECT_EQ(read(as_pointer(block), stream), kFirst);
    give(block);
}

}  // namespace
}  // namespace mlc::test
