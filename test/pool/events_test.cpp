// An unfinished free goes to another stream only if the program has ordered that stream after it.
#include "pool/fixture.hpp"
#include "stream/gate.hpp"

namespace mlc::test {
namespace {

const Stream kPerThread = as_pointer(2);
constexpr std::size_t kSize = 100 * kMiB;

class OrderByEvents : public GatedStreams<Pools> {
  protected:
    Handle make_event() const {
        Handle made = nullptr;
        cuda.cuEventCreate(&made, cuda::kEventDisableTiming);
        return made;
    }

    void order(Stream first, Stream second) const {
        cuda.cuEventRecord(event, first);
        cuda.cuStreamWaitEvent(second, event, 0);
    }

    // Whether `next` gets the block that `held` writes late and frees. Its own write must be last.
    bool passes(
        Stream held, Stream next, const std::function<void()>& after_free,
        const std::function<void()>& before_free = [] {}) {
        const mlc_pool_t pool = make_pool();
        void* freed = take(pool, kSize, held);
        const Gate gate(held);
        write(freed, kFirst, held);
        before_free();
        EXPECT_OK(mlc_pool_free(freed, held));
        after_free();
        void* block = take(pool, kSize, next);
        write(block, kSecond, next);
        gate.open();
        cuda.cuCtxSynchronize();
        EXPECT_EQ(read(block, next), kSecond);
        EXPECT_EQ(about(pool).waits, 0);
        EXPECT_OK(mlc_pool_free(block, next));
        EXPECT_OK(mlc_pool_trim(pool, 0));
        return block == freed;
    }

    const Handle event = make_event();
};

TEST_F(OrderByEvents, EveryFormOfRecordAndWaitIsFollowed) {
    const auto follows = [&](Stream held, Stream next, const auto& record, const auto& wait) {
        const auto both = [&] {
            record();
            wait();
        };
        EXPECT_EQ(passes(held, next, both), has_entry_hooks());
    };
    const auto wait = [&] { cuda.cuStreamWaitEvent(other, event, 0); };
    const auto record = [&] { cuda.cuEventRecord(event, side); };
    const Stream null = nullptr;
    follows(side, other, record, wait);
    follows(
        null, other, [&] { drive("cuEventRecordWithFlags", event, null, 0U); }, wait);
    follows(
        kPerThread, other, [&] { drive("cuEventRecord_ptsz", event, null); }, wait);
    follows(
        kPerThread, other, [&] { drive("cuEventRecordWithFlags_ptsz", event, null, 0U); }, wait);
    follows(side, null, record, [&] { cuda.cuStreamWaitEvent(null, event, 0); });
    follows(side, kPerThread, record, [&] { drive("cuStreamWaitEvent_ptsz", null, event, 0U); });
}

TEST_F(OrderByEvents, AChainOfStreamsIsFollowed) {
    const auto relay = [&] {
        Stream last = side;
        for (int link = 0; link < 8; ++link) {
            const Stream next = make_stream();
            order(last, next);
            last = next;
        }
        order(last, other);
    };
    EXPECT_EQ(passes(side, other, relay), has_entry_hooks());
}

TEST_F(OrderByEvents, AMarkerIsFollowed) {
    const auto by_marker = [&] {
        mlc_marker_t marker{};
        EXPECT_OK(mlc_marker_record_stream(side, &marker));
        EXPECT_OK(mlc_marker_wait_stream(marker, other));
        EXPECT_OK(mlc_marker_destroy(marker));
    };
    EXPECT_EQ(passes(side, other, by_marker), has_entry_hooks());
}

TEST_F(OrderByEvents, TheLegacyStreamIsOrderedWithBlockingStreamsAlone) {
    const Stream blocking = make_stream(0);
    EXPECT_TRUE(passes(nullptr, blocking, [] {}));
    EXPECT_TRUE(passes(blocking, nullptr, [] {}));
    EXPECT_FALSE(passes(blocking, make_stream(0), [] {}));
    EXPECT_FALSE(passes(nullptr, other, [] {}));
    EXPECT_FALSE(passes(side, nullptr, [] {}));
}

TEST_F(OrderByEvents, AnEventFromBeforeTheFreeOrdersNothing) {
    const auto record = [&] { cuda.cuEventRecord(event, side); };
    EXPECT_FALSE(passes(
        side, other, [&] { cuda.cuStreamWaitEvent(other, event, 0); }, record));
}

TEST_F(OrderByEvents, AnEventThatWasRecordedAgainOrDestroyedOrdersNothing) {
    EXPECT_FALSE(passes(side, other, [&] {
        cuda.cuEventRecord(event, side);
        order(make_stream(), other);
    }));
    EXPECT_FALSE(passes(side, other, [&] {
        const Handle destroyed = make_event();
        cuda.cuEventRecord(destroyed, side);
        cuda.cuEventDestroy_v2(destroyed);
        cuda.cuStreamWaitEvent(other, make_event(), 0);
    }));
}

}  // namespace
}  // namespace mlc::test
