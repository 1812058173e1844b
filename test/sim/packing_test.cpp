// How tightly CUDA's pool packs, and which frees it reuses before they have finished.

#include "facts.hpp"

namespace mlc::sim {
namespace {

class Packing : public InContext {
  protected:
    void SetUp() override {
        constexpr int kThreshold = 4;
        InContext::SetUp();
        PoolProperties properties{};
        properties.type = AllocationType::kPinned;
        properties.location = kFirstDevice;
        uint64_t all = UINT64_MAX;
        EXPECT_CALL_OK("cuMemPoolCreate", &pool_, &properties);
        EXPECT_CALL_OK("cuMemPoolSetAttribute", pool_, kThreshold, &all);
    }
    void TearDown() override { EXPECT_CALL_OK("cuMemPoolDestroy", pool_); }

    Address take(size_t size, Handle stream) {
        Address address = 0;
        EXPECT_CALL_OK("cuMemAllocFromPoolAsync", &address, size, pool_, stream);
        return address;
    }

    static void give_back(Address address, Handle stream) {
        EXPECT_CALL_OK("cuMemFreeAsync", address, stream);
    }

    uint64_t reserved() {
        constexpr int kReserved = 5;
        uint64_t bytes = 0;
        EXPECT_CALL_OK("cuMemPoolGetAttribute", pool_, kReserved, &bytes);
        return bytes;
    }

    Handle pool_ = nullptr;
};

TEST_F(Packing, AGrowingBufferOnABusyStreamReusesItsMemory) {
    const LongKernel kernel;
    for (size_t size = 100 * kMiB; size < 300 * kMiB; size += 2 * kMiB) {
        give_back(take(size, kernel.stream()), kernel.stream());
    }
    EXPECT_GE(reserved(), 298 * kMiB);
    EXPECT_LE(reserved(), 416 * kMiB);
    EXPECT_TRUE(kernel.running());
}

TEST_F(Packing, ABufferPassesBetweenStreamsThatEventsOrder) {
    const LongKernel kernel;
    const Handle streams[] = {kernel.stream(), new_stream()};
    Handle event = new_event();
    for (int turn = 0; turn < 100; ++turn) {
        Handle stream = streams[turn % 2];
        give_back(take(kLarge, stream), stream);
        EXPECT_CALL_OK("cuEventRecord", event, stream);
        EXPECT_CALL_OK("cuStreamWaitEvent", streams[1 - turn % 2], event, 0U);
    }
    EXPECT_EQ(reserved(), kLarge);
}

TEST_F(Packing, AnUnorderedStreamGetsOtherMemoryAndDoesNotWait) {
    const LongKernel kernel;
    Handle other = new_stream();
    give_back(take(kLarge, kernel.stream()), kernel.stream());
    give_back(take(kLarge, other), other);
    EXPECT_EQ(reserved(), 2 * kLarge);
    EXPECT_CALL_OK("cuStreamSynchronize", other);
}

TEST_F(Packing, ASmallAllocationKeepsOneStepOfALargeOnesMemory) {
    Handle stream = new_stream();
    give_back(take(1024 * kMiB, stream), stream);
    const Address small = take(4 * kMiB, stream);
    EXPECT_CALL_OK("cuStreamSynchronize", stream);
    EXPECT_CALL_OK("cuMemPoolTrimTo", pool_, size_t{0});
    EXPECT_EQ(reserved(), 32 * kMiB);
    give_back(small, stream);
}

}  // namespace
}  // namespace mlc::sim
