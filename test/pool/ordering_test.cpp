// What waits for what. Each scenario has a control, in which the wait is left out and harm is done.
#include <thread>

#include "pool/fixture.hpp"
#include "stream/gate.hpp"

namespace mlc::test {
namespace {

const Stream kPerThread = as_pointer(2);

class Order : public GatedStreams<Pools> {
  protected:
    // `held` writes the only block of a pool late and frees it; then `next` has it and writes at
    // once. Returns the write that came last.
    std::uint32_t reuse(Stream held, const std::function<Stream()>& next,
                        bool through_pool = true) {
        const mlc_pool_t pool = make_pool(MLC_BACKING_SLAB, 4096);
        void* block = take(pool, 4096, held);
        const Gate gate(held);
        write(block, kFirst, held);
        EXPECT_OK(mlc_pool_free(block, held));
        const auto overwrite = [&] {
            const Stream stream = next();
            if (through_pool) {
                EXPECT_EQ(take(pool, 4096, stream), block);
            }
            write(block, kSecond, stream);
            drive("cuStreamSynchronize", stream);
        };
        if (through_pool) {
            gate.open_during([&] { std::jthread(in_context(overwrite)).join(); });
        } else {
            overwrite();
        }
        gate.open();
        cuda.cuCtxSynchronize();
        const std::uint32_t last = read(block, other);
        if (through_pool) mlc_pool_free(block, other);
        return last;
    }

    std::function<void()> in_context(const std::function<void()>& work) const {
        return [this, work] {
            cuda.cuCtxSetCurrent(primary);
            EXPECT_NO_THROW(work());
        };
    }
};
using OrderSim = Order;

TEST_F(Order, ControlReuseWithoutThePoolsWaitCorrupts) {
    EXPECT_EQ(reuse(
                  side, [&] { return other; }, false),
              kFirst);
}

TEST_F(Order, ReuseOnAnotherStreamWaitsForTheFirst) {
    EXPECT_EQ(reuse(side, [&] { return other; }), kSecond);
    EXPECT_EQ(reuse(side, [] { return nullptr; }), kSecond);
    EXPECT_EQ(reuse(nullptr, [&] { return other; }), kSecond);
}

TEST_F(Order, AHandleThatComesBackIsAnotherStream) {
    const auto successor = [&] {
        cuda.cuStreamDestroy_v2(side);
        return make_stream();
    };
    EXPECT_EQ(reuse(side, successor), kSecond);
}

TEST_F(Order, EachThreadsDefaultStreamIsItsOwn) {
    EXPECT_EQ(reuse(kPerThread, [] { return kPerThread; }), kSecond);
}

TEST_F(Order, ReuseOnTheSameStreamWaitsForNothing) {
    const mlc_pool_t pool = make_pool();
    void* block = take(pool, 4096, side);
    const Gate gate(side);
    EXPECT_OK(mlc_pool_free(block, side));
    EXPECT_EQ(take(pool, 4096, side), block);
    EXPECT_EQ(about(pool).waits, 0);
    EXPECT_OK(mlc_pool_free(block, side));
}

TEST_F(Order, ReuseAndGrowthDoNotWaitForAnUnrelatedStream) {
    const mlc_pool_t pool = make_pool();
    const Stream unrelated = make_stream();
    void* block = take(pool, 32 * kMiB, side);
    const Gate gate(unrelated);
    EXPECT_OK(mlc_pool_free(block, side));
    cuda.cuStreamSynchronize(side);
    EXPECT_EQ(take(pool, 32 * kMiB, other), block);
    write(block, kSecond, other);
    EXPECT_EQ(read(block, other), kSecond);
    EXPECT_OK(mlc_pool_free(block, other));
    // The first slab is now idle and too small, but giving it back would wait.
    EXPECT_OK(mlc_pool_free(take(pool, 40 * kMiB, other), other));
    EXPECT_EQ(try_driver("cuStreamQuery", unrelated), cuda::kNotReady);
}

TEST_F(Order, ABlockOfSeveralStreamsPiecesWaitsForEachOfThem) {
    for (const int held : {0, 1, 2}) {
        const mlc_pool_t pool = make_pool(MLC_BACKING_SLAB, 6 * kMiB);
        const Stream streams[] = {make_stream(), make_stream(), make_stream()};
        void* pieces[3];
        for (void*& piece : pieces) piece = take(pool, 2 * kMiB, other);
        const Gate gate(streams[held]);
        write(pieces[held], kFirst, streams[held]);
        for (const int i : {0, 1, 2}) EXPECT_OK(mlc_pool_free(pieces[i], streams[i]));
        EXPECT_EQ(take(pool, 6 * kMiB, other), pieces[0]);
        write(pieces[held], kSecond, other);
        gate.open();
        cuda.cuStreamSynchronize(streams[held]);
        EXPECT_EQ(read(pieces[held], other), kSecond) << "piece " << held;
        EXPECT_OK(mlc_pool_free(pieces[0], other));
    }
}

TEST_F(OrderSim, AFailedWaitLeavesTheBlockToItsStream) {
    const mlc_pool_t pool = make_pool(MLC_BACKING_SLAB, 4096);
    void* block = take(pool, 4096, side);
    const Gate gate(side);
    EXPECT_OK(mlc_pool_free(block, side));
    SIM(fail)("cuStreamWaitEvent", 1, cuda::kInvalidValue);
    void* refused = nullptr;
    EXPECT_STATUS(mlc_pool_alloc(pool, 4096, other, &refused), MLC_ERR_NO_MEMORY);
    EXPECT_EQ(take(pool, 4096, side), block);
    EXPECT_OK(mlc_pool_free(block, side));
}

TEST_F(OrderSim, ADriverPoolsTrimWaitsForTheFreeingStreamAndNotForTheContext) {
    const mlc_pool_t pool = make_pool(MLC_BACKING_DRIVER);
    void* block = take(pool, 1, side);
    const Gate unrelated(make_stream());
    const std::uint64_t before = SIM(context_waits)();
    const auto free_and_trim = [&] {
        EXPECT_OK(mlc_pool_free(block, side));
        EXPECT_OK(mlc_pool_trim(pool, 0));
    };
    EXPECT_EQ(read_after(free_and_trim), kFirst);
    EXPECT_EQ(about(pool).reserved, 0);
    EXPECT_EQ(SIM(context_waits)(), before);
}

TEST_F(Order, APoolThatMayNotWaitFailsInstead) {
    const mlc_pool_t pool = make_pool([](auto& attr) {
        attr.flags = MLC_POOL_NO_CONTEXT_WAIT;
        attr.limit = 4096;
    });
    const Gate gate(side);
    EXPECT_OK(mlc_pool_free(take(pool, 4096, side), side));
    void* refused = nullptr;
    EXPECT_STATUS(mlc_pool_alloc(pool, 4096, other, &refused), MLC_ERR_NO_MEMORY);
    EXPECT_EQ(about(pool).waits, 0);
}

TEST_F(OrderSim, AFreeOnAnotherContextsStreamHoldsUpOnlyTheBlocksNextUser) {
    const mlc_pool_t pool = make_pool([](auto& attr) {
        attr.flags = MLC_POOL_HAS_DEVICE;
        attr.device = 1;
        attr.limit = 4096;
    });
    void* block = take(pool, 4096, side);
    const auto pass_on = [&] {
        EXPECT_OK(mlc_pool_free(block, side));
        EXPECT_EQ(take(pool, 4096, other), block);
    };
    EXPECT_EQ(read_after(pass_on), kFirst);
    const Gate gate(side);
    EXPECT_OK(mlc_pool_free(block, side));
}

TEST_F(Order, ABlockForAnyStreamIsNotOneThatWorkStillUses) {
    for (const mlc_backing_t backing : {MLC_BACKING_SLAB, MLC_BACKING_DRIVER}) {
        for (const Stream freed_on : {side, MLC_ANY_STREAM}) {
            const mlc_pool_t pool = make_pool(backing);
            void* block = take(pool, 32 * kMiB, MLC_ANY_STREAM);
            const Gate gate(side);
            write(block, kFirst, side);
            gate.open_during([&] {
                EXPECT_OK(mlc_pool_free(block, freed_on));
                block = take(pool, 32 * kMiB, MLC_ANY_STREAM);
                write(block, kSecond, other);
                cuda.cuStreamSynchronize(other);
            });
            cuda.cuStreamSynchronize(side);
            EXPECT_EQ(read(block, other), kSecond);
            EXPECT_OK(mlc_pool_free(block, other));
        }
    }
}

constexpr int kCaptureGlobal = 0;

TEST_F(Order, AGraphKeepsItsBlocksUntilItIsGone) {
    const mlc_pool_t pool = make_pool();
    void* older = take(pool, 4096, side);
    Handle graph = nullptr, executable = nullptr;
    cuda.cuStreamBeginCapture_v2(side, kCaptureGlobal);
    void* scratch = take(pool, 4 * kMiB, side);  // which needs a new slab
    for (void* block : {older, scratch}) {
        write(block, kFirst, side);
        EXPECT_OK(mlc_pool_free(block, side));
    }
    cuda.cuStreamEndCapture(side, &graph);
    cuda.cuGraphInstantiateWithFlags(&executable, graph, 0);
    cuda.cuGraphDestroy(graph);

    EXPECT_OK(mlc_pool_trim(pool, 0));
    EXPECT_STATUS(mlc_pool_free(scratch, side), MLC_ERR_DOUBLE_FREE);
    for (const std::size_t size : {std::size_t{4096}, 4 * kMiB}) {
        void* block = take(pool, size, side);
        write(block, kSecond, side);
        cuda.cuGraphLaunch(executable, side);
        EXPECT_EQ(read(block, side), kSecond);
        EXPECT_OK(mlc_pool_free(block, side));
    }
    EXPECT_EQ(read(scratch, side), kFirst);
    EXPECT_EQ(about(pool).blocks, 2);

    cuda.cuGraphExecDestroy(executable);
    cuda.cuCtxSynchronize();
    EXPECT_TRUE(comes_to_have_no_blocks(pool));
}

TEST_F(Order, ACaptureThatCanBeFoundIsNotInvalidated) {
    for (const bool blocking : {true, false}) {
        SCOPED_TRACE(blocking ? "a blocking stream" : "a stream that has used a pool");
        const mlc_pool_t pool = make_pool();
        const Stream captured = blocking ? make_stream(0) : make_stream();
        EXPECT_OK(mlc_pool_free(take(pool, 4096, side), side));
        cuda.cuStreamBeginCapture_v2(captured, kCaptureGlobal);
        write(word, kFirst, captured);
        if (!blocking) mlc_pool_free(take(pool, 4 * kMiB, captured), captured);

        EXPECT_OK(mlc_pool_free(take(pool, 4096, other), other));
        mlc_marker_t marker{};
        EXPECT_STATUS(mlc_pool_trim(pool, 0), MLC_ERR_CAPTURING);
        EXPECT_STATUS(mlc_marker_record_context(nullptr, &marker), MLC_ERR_CAPTURING);
        EXPECT_STATUS(mlc_marker_record_stream(captured, &marker), MLC_ERR_CAPTURING);

        Handle graph = nullptr;
        ASSERT_EQ(cuda.cuStreamEndCapture.attempt(captured, &graph), 0);
        EXPECT_OK(mlc_pool_trim(pool, 0));
        cuda.cuGraphDestroy(graph);
    }
}

}  // namespace
}  // namespace mlc::test
