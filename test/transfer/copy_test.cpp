// Copies move the layout's bytes and no others, by every mechanism.

#include <thread>

#include "transfer/fixture.hpp"

namespace mlc::test {
namespace {

class Copies : public Transfers {
  protected:
    Copies() { load_kernels(); }

    static Shape random_shape(std::mt19937& random) {
        const std::size_t unit = std::size_t{1} << random() % 5;
        Layout layout = random() % 2 == 0
                            ? Layout::run(unit * (1 + random() % 40))
                            : indexed(3 + random() % 30, unit, 1 + random() % 2 * 6, random());
        for (unsigned levels = random() % 4; levels > 0; --levels) {
            const auto stride = static_cast<std::int64_t>(align_up(layout.span(0).length(), unit) +
                                                          unit * (random() % 3));
            layout =
                layout.repeated(2 + random() % 7, random() % 4 == 0 ? -stride : stride).value();
        }
        return {.layout = layout.shifted(static_cast<std::int64_t>(unit * (random() % 99)) - 800),
                .place = kPlaces[random() % 3],
                .cut = random() % 3 == 0 ? random() % layout.size() : 0,
                .buffer_shift = random() % 4 == 0 ? random() % 16 : 0,
                .packed_shift = random() % 4 == 0 ? random() % 16 : 0};
    }

    void expect_random_shapes_right(unsigned seed, unsigned rounds, unsigned pieces) const {
        std::mt19937 random(seed);
        for (unsigned round = 0; round < rounds && !HasFailure(); ++round) {
            std::vector<Shape> shapes;
            while (shapes.size() < pieces) shapes.push_back(random_shape(random));
            expect_right(shapes);
        }
    }
};
using CopiesSim = Copies;

TEST_F(Copies, RandomLayoutsComeOutAsOnTheCpu) { expect_random_shapes_right(1, 200, 1); }

TEST_F(Copies, SoTheyDoWhereProcessesTakeTurns) {
    transfer::assume_turns(true);
    expect_random_shapes_right(2, 150, 1);
    for (const std::size_t size : {1, 2, 3, 4097})
        expect_right({{Layout::run(size), Place::kPinned}});
}

TEST_F(Copies, OneLaunchCopiesBetweenLayoutsOfOneShape) {
    std::mt19937 random(4);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (int round = 0; round < 100; ++round) {
        const Shape shape = random_shape(random);
        const Range span = shape.layout.span(0);
        const std::size_t half = align_up(span.length(), 16) + 32;
        const std::size_t from = round % 2 * half + shape.buffer_shift;
        const std::size_t to = (1 - round % 2) * half + shape.packed_shift;
        const Address memory = allocate(2 * half);
        Bytes expected = noise(2 * half);
        put(memory, expected);
        ASSERT_TRUE(
            copy_alike(*gpu, shape.layout, memory + from - span.begin, layout::minus(to, from)));

        Bytes packed(shape.layout.size());
        const Address base = address_of(expected.data()) - span.begin;
        shape.layout.pack(base + from, packed.data(), packed.size());
        shape.layout.unpack(packed.data(), packed.size(), base + to);
        ASSERT_TRUE(get(memory, expected.size()) == expected) << "round " << round;
    }
}

TEST_F(Copies, OneCopyTakesHundredsOfPieces) { expect_random_shapes_right(3, 1, 300); }

TEST_F(Copies, LargePiecesGoToEveryPlace) {
    for (const Place place : kPlaces) {
        expect_right({{Layout::run(9 * kMiB + 3), place}});
        expect_right({{strided(1000, 5000, 1008), place, 5}});
    }
    expect_right({{indexed(100'000, 8, 1)}, {indexed(100'000, 4, 20), Place::kPageable}});
}

TEST_F(Copies, PoolAndManagedMemoryAreServed) {
    DevicePointer managed = 0;
    cuda.cuMemAllocManaged(&managed, kMiB, 1);
    const DevicePointer pooled = allocate_async(kMiB);
    drive("cuStreamSynchronize", Stream{});
    EXPECT_EQ(transfer::gpu_for(query(pooled).info), gpu);
    for (const Address memory : {managed, pooled}) {
        for (const Place place : kPlaces) {
            expect_right({{.layout = Layout::run(5000), .place = place, .memory = memory}});
            expect_right({{.layout = strided(4, 5000, 12), .place = place, .memory = memory}});
        }
    }
    cuda.cuMemFree_v2(pooled);
}

TEST_F(Copies, ScatteredBlocksGoByTheirOwnKindOfMemory) {
    constexpr std::size_t kSize = 6000;
    Bytes host(kSize);
    void* pinned = nullptr;
    DevicePointer managed = 0;
    cuda.cuMemHostAlloc(&pinned, kSize, 0);
    cuda.cuMemAllocManaged(&managed, kSize, 1);
    std::vector<Address> buffers{allocate(kSize), address_of(host.data()), address_of(pinned),
                                 managed};
    int devices = 0;
    cuda.cuDeviceGetCount(&devices);
    Context other = nullptr;
    cuda.cuCtxCreate_v2(&other, 0, devices - 1);
    buffers.push_back(allocate(kSize));
    cuda.cuCtxSetCurrent(context);

    layout::Sequence sequence;
    for (const Address buffer : buffers) sequence.add(strided(2000, 2, 3000), buffer);
    const Layout layout = sequence.finish().value();
    for (const Place place : kPlaces) {
        const Staging staging = Staging::take(gpu, place, layout.size());
        const Piece piece{0, &layout, layout.size(), staging.address(), place, true};
        const Bytes sent = noise(layout.size());
        const Bytes before = noise(kSize);
        for (const Address buffer : buffers) put(buffer, before);
        put(staging.address(), sent);
        ASSERT_TRUE(copy(Direction::kUnpack, {&piece, 1}));
        for (std::size_t i = 0; i < buffers.size(); ++i) {
            Bytes expected = before;
            strided(2000, 2, 3000).unpack(&sent[i * 4000], 4000, address_of(expected.data()));
            EXPECT_TRUE(get(buffers[i], kSize) == expected) << i;
        }
        put(staging.address(), noise(layout.size()));
        ASSERT_TRUE(copy(Direction::kPack, {&piece, 1}));
        EXPECT_TRUE(get(staging.address(), layout.size()) == sent);
        EXPECT_EQ(current_context(), context);
    }

    // The packed side may be another context's too.
    const Layout face = strided(8, 100, 16);
    const Piece across{buffers[0], &face, face.size(), buffers.back(), Place::kDevice};
    ASSERT_TRUE(copy(Direction::kPack, {&across, 1}));
    Bytes expected(face.size());
    face.pack(address_of(get(buffers[0], kSize).data()), expected.data(), face.size());
    EXPECT_TRUE(get(buffers.back(), face.size()) == expected);
    cuda.cuCtxDestroy_v2(other);
}

TEST_F(Copies, ThreadsWithoutAContextCopyAtOnce) {
    constexpr std::size_t kSize = 64 << 10;
    const Layout layout = indexed(500, 8, 4);
    const Bytes source = noise(kSize);
    Bytes expected(layout.size());
    layout.pack(address_of(source.data()), expected.data(), layout.size());
    const DevicePointer buffer = allocate(kSize);
    put(buffer, source);
    std::vector<std::jthread> threads;
    while (threads.size() < 2 * transfer::Gpu::kLanes) {
        threads.emplace_back([&] {
            EXPECT_EQ(transfer::gpu_for(query(buffer).info), gpu);
            for (int round = 0; round < 100; ++round) {
                const Staging staging = Staging::take(gpu, Place::kPinned, layout.size());
                std::memset(pointer_to(staging.address()), 0, layout.size());
                const Piece piece{buffer, &layout, layout.size(), staging.address(),
                                  Place::kPinned};
                ASSERT_TRUE(copy(Direction::kPack, {&piece, 1}));
                ASSERT_EQ(std::memcmp(pointer_to(piece.packed), expected.data(), layout.size()), 0);
            }
            EXPECT_EQ(current_context(), nullptr);
        });
    }
}

TEST_F(Copies, IndicesPastTwoToTheThirtyFirstAreRight) {
    const Bytes source = noise(4096);
    const DevicePointer buffer = allocate(source.size());
    put(buffer, source);
    const Layout rows = strided(3, 1000, 4);
    const Layout layout = rows.repeated(std::uint64_t{1} << 22, 0).value();
    Bytes expected(rows.size());
    rows.pack(address_of(source.data()), expected.data(), rows.size());
    const Staging staging = Staging::take(gpu, Place::kDevice, rows.size());
    transfer::Lane& lane = gpu->lane_of_thread();
    transfer::Launches launches;
    ASSERT_TRUE(transfer::Lane::Launcher(*gpu, lane, Direction::kPack, launches)
                    .add({buffer, layout, rows.size() << 21, rows.size(), staging.address(), false},
                         false));
    drive("cuCtxSynchronize");
    EXPECT_TRUE(get(staging.address(), rows.size()) == expected);
}

TEST_F(CopiesSim, ThePiecesOfAHaloTakeOneLaunch) {
    const std::uint64_t before = SIM(calls)("cuLaunchKernel");
    expect_right(std::vector<Shape>(26, {strided(8, 10, 80)}));
    EXPECT_EQ(SIM(calls)("cuLaunchKernel") - before, 2U);
}

TEST_F(CopiesSim, AListIsUploadedOnceAndItsStagingComesBack) {
    const Staging staging = Staging::take(gpu, Place::kDevice, 8000);
    const Address next = Staging::take(gpu, Place::kDevice, 1).address();
    {
        const Layout layout = indexed(1000, 8, 1);
        const Piece piece{allocate(kMiB), &layout, 8000, staging.address(), Place::kDevice};
        ASSERT_TRUE(copy(Direction::kPack, {&piece, 1}));
        const std::uint64_t uploads = SIM(calls)("cuMemcpyAsync");
        ASSERT_TRUE(copy(Direction::kUnpack, {&piece, 1}));
        EXPECT_EQ(SIM(calls)("cuMemcpyAsync"), uploads);
        EXPECT_NE(Staging::take(gpu, Place::kDevice, 1).address(), next);
    }
    EXPECT_EQ(Staging::take(gpu, Place::kDevice, 1).address(), next);
}

TEST_F(CopiesSim, SmallCopiesWithTheHostNeedNoTurn) {
    transfer::assume_turns(true);
    const std::uint64_t launches = SIM(calls)("cuLaunchKernel");
    const std::uint64_t in_rows = SIM(calls)("cuMemcpy2DAsync_v2");
    expect_right({{Layout::run(8), Place::kPinned}, {strided(8, 1000, 64), Place::kPinned}});
    EXPECT_EQ(SIM(calls)("cuLaunchKernel"), launches);
    EXPECT_EQ(SIM(calls)("cuMemcpy2DAsync_v2") - in_rows, 3U);
}

TEST_F(CopiesSim, ARefusedLaunchOnlySlowsTheCopy) {
    for (const unsigned nth : {1, 2}) {
        SIM(fail)("cuLaunchKernel", nth, 2);
        expect_right(std::vector<Shape>(100, {strided(8, 10, 80)}));
    }
}

TEST_F(CopiesSim, ARefusedCopyFails) {
    const Layout layout = Layout::run(8);
    const Staging staging = Staging::take(gpu, Place::kPinned, 8);
    const Piece piece{allocate(8), &layout, 8, staging.address(), Place::kPinned};
    SIM(fail)("cuMemcpyAsync", 1, 700);
    EXPECT_FALSE(copy(Direction::kPack, {&piece, 1}));
}

}  // namespace
}  // namespace mlc::test
