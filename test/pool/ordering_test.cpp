// What waits for what. Each scenario has a control, in which the wait is left out and harm is done.
#include <chrono>
#include <thread>

#include "pool/fixture.hpp"

namespace mlc::test {
namespace {

// Spins until the word is set, or for five seconds.
constexpr char kSpin[] = R"(
.version 7.0
.target sm_52
.address_size 64
.visible .entry spin(.param .u64 word) {
    .reg .pred closed;
    .reg .u32 value;
    .reg .u64 address, now, deadline;
    ld.param.u64 address, [word];
    mov.u64 deadline, %globaltimer;
    add.u64 deadline, deadline, 5000000000;
again:
    ld.volatile.u32 value, [address];
    mov.u64 now, %globaltimer;
    setp.eq.u32 closed, value, 0;
    setp.lt.and.u64 closed, now, deadline, closed;
    @closed bra again;
    ret;
})";

// Holds a stream back until it is opened.
class Gate {
  public:
    explicit Gate(Stream stream) {
        static std::uint32_t* next = [] {
            std::uint32_t* words = nullptr;
            drive("cuMemHostAlloc", &words, std::size_t{4096}, /*portable and mapped*/ 3U);
            return words;
        }();
        word_ = next++;
        *word_ = 0;
        if (SIM(calls) != nullptr) {
            drive("cuStreamWaitValue32_v2", stream, word_, 1U, 0U);
        } else {
            void* arguments[] = {&word_};
            drive("cuLaunchKernel", kernel(), 1, 1, 1, 1, 1, 1, 0, stream, +arguments, Handle{});
        }
    }
    ~Gate() { open(); }

    void open() const { __atomic_store_n(word_, 1, __ATOMIC_RELEASE); }

    // Runs `waits`, which must block. The gate opens after long enough for it to return if it does
    // not; a slow machine can only make a broken wait pass.
    void open_during(const std::function<void()>& waits) const {
        const std::jthread opener([this] {
            std::this_thread::sleep_for(std::chrono::milliseconds(30));
            open();
        });
        waits();
    }

  private:
    static Handle kernel() {
        static const Handle function = [] {
            Handle module = nullptr, found = nullptr;
            drive("cuModuleLoadData", &module, +kSpin);
            drive("cuModuleGetFunction", &found, module, +"spin");
            return found;
        }();
        return function;
    }

    std::uint32_t* word_;
};

enum Value : std::uint32_t { kUnwritten, kFirst, kSecond };
const Stream kPerThread = as_pointer(2);

class Order : public Pools {
  protected:
    // The driver may load its own kernels at their first use, and wait for the device to do so.
    Order() {
        write(word, kUnwritten, side);
        read(word, side);
        mlc_marker_t marker{};
        EXPECT_OK(mlc_marker_record_stream(side, &marker));
        EXPECT_OK(mlc_marker_destroy(marker));
    }

    // `held` writes a block late and frees it; then `next` has it and writes at once. Returns the
    // write that came last.
    std::uint32_t reuse(Stream held, const std::function<Stream()>& next,
                        bool through_pool = true) {
        const mlc_pool_t pool = make_pool();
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

    // What `other` reads of a late write, once `wait` has returned.
    std::uint32_t read_after(const std::function<void()>& wait) {
        write(word, kUnwritten, side);
        drive("cuStreamSynchronize", side);
        const Gate gate(side);
        write(word, kFirst, side);
        if (!wait) return read(word, other);
        std::uint32_t seen = 0;
        gate.open_during([&] {
            wait();
            seen = read(word, other);
        });
        return seen;
    }

    mlc_marker_t mark(bool whole_context) const {
        mlc_marker_t marker{};
        EXPECT_OK(whole_context ? mlc_marker_record_context(nullptr, &marker)
                                : mlc_marker_record_stream(side, &marker));
        return marker;
    }

    static bool reached(mlc_marker_t marker) {
        int answer = 0;
        EXPECT_OK(mlc_marker_poll(marker, &answer));
        return answer != 0;
    }

    const Stream side = make_stream();
    const Stream other = make_stream();
    void* const word = as_pointer(allocate(4));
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

TEST_F(Order, TwoStreamsSoonStopWaitingForEachOther) {
    const mlc_pool_t pool = make_pool();
    for (int round = 0; round < 50; ++round) {
        for (Stream stream : {side, other}) mlc_pool_free(take(pool, 4096, stream), stream);
    }
    EXPECT_EQ(about(pool).waits, 1);
}

TEST_F(Order, APoolThatMayNotWaitGrowsInstead) {
    const mlc_pool_t pool = make_pool([](auto& attr) { attr.flags = MLC_POOL_NO_CONTEXT_WAIT; });
    for (Stream stream : {side, other}) mlc_pool_free(take(pool, 4096, stream), stream);
    EXPECT_EQ(about(pool).waits, 0);
    EXPECT_EQ(about(pool).slabs, 2);
}

TEST_F(OrderSim, AFreeOnAnotherContextsStreamWaitsForThatStream) {
    const mlc_pool_t pool = make_pool([](auto& attr) {
        attr.flags = MLC_POOL_HAS_DEVICE;
        attr.device = 1;
    });
    void* block = take(pool, 1, side);
    EXPECT_EQ(read_after([&] { EXPECT_OK(mlc_pool_free(block, side)); }), kFirst);
}

TEST_F(Order, ControlWithoutAMarkerTheDataIsIncomplete) {
    EXPECT_EQ(read_after(nullptr), kUnwritten);
}

TEST_F(Order, DataIsCompleteAfterAMarker) {
    const std::function<void(mlc_marker_t)> ways[] = {
        [](mlc_marker_t marker) { EXPECT_OK(mlc_marker_wait(marker)); },
        [&](mlc_marker_t marker) { EXPECT_OK(mlc_marker_wait_stream(marker, other)); },
        [](mlc_marker_t marker) {
            while (!reached(marker) && !HasFailure()) std::this_thread::yield();
        },
    };
    for (const bool whole_context : {false, true}) {
        for (const auto& way : ways) {
            const auto wait = [&] {
                const mlc_marker_t marker = mark(whole_context);
                way(marker);
                EXPECT_OK(mlc_marker_destroy(marker));
            };
            EXPECT_EQ(read_after(wait), kFirst)
                << "whole context: " << whole_context << ", way " << &way - ways;
        }
    }
}

TEST_F(Order, AStreamsMarkerHeedsThatStreamAlone) {
    const Gate gate(side);
    const mlc_marker_t held = mark(false);
    mlc_marker_t clear{};
    EXPECT_OK(mlc_marker_record_stream(other, &clear));
    EXPECT_OK(mlc_marker_wait(clear));
    EXPECT_FALSE(reached(held));
    for (const mlc_marker_t marker : {held, clear}) EXPECT_OK(mlc_marker_destroy(marker));
    EXPECT_STATUS(mlc_marker_wait(held), MLC_ERR_STALE_HANDLE);
    EXPECT_STATUS(mlc_marker_destroy(held), MLC_ERR_STALE_HANDLE);
}

TEST_F(OrderSim, AContextIsSynchronisedOnlyWhereItsEventsAreMissingOrSwitchedOff) {
    const bool plain = state().driver_version < 12050 || std::getenv("MEMLOCUS_CONTEXT_EVENTS");
    const std::uint64_t before = SIM(calls)("cuCtxSynchronize");
    EXPECT_OK(mlc_marker_destroy(mark(true)));
    EXPECT_EQ(SIM(calls)("cuCtxSynchronize") - before, plain ? 1 : 0);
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

    // The driver lets go on a thread of its own.
    cuda.cuGraphExecDestroy(executable);
    const auto patience = std::chrono::steady_clock::now() + std::chrono::seconds(2);
    while (about(pool).blocks != 0 && std::chrono::steady_clock::now() < patience) {
        cuda.cuCtxSynchronize();
    }
    EXPECT_EQ(about(pool).blocks, 0);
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
