// Staging: its cap, its addresses and its end.

#include <sys/mman.h>
#include <sys/wait.h>

#include <map>

#include "config/options.hpp"
#include "transfer/fixture.hpp"

namespace mlc::test {
namespace {

using Stagings = Transfers;
using StagingsSim = Transfers;
using Capped = Transfers;  // the suite also runs these under small limits
using Reported = Transfers;
FIXTURE_NEEDS(Reported, .modes = kBistro, .own_process = true);

bool is_resident(Address address) {
    unsigned char state = 0;
    EXPECT_EQ(mincore(pointer_to(align_down(address, getpagesize())), 1, &state), 0);
    return (state & 1) != 0;
}

TEST_F(Stagings, TenThousandBlocksAreDisjointAndJoinAgain) {
    std::mt19937 random;
    for (const Place place : {Place::kDevice, Place::kPinned}) {
        std::vector<std::pair<Staging, std::size_t>> blocks(10'000);
        for (std::size_t i = 0; i < 3 * blocks.size(); ++i) {
            const std::size_t size = 1 + random() % 500;
            blocks[i < blocks.size() ? i : random() % blocks.size()] = {
                Staging::take(gpu, place, size), size};
        }
        std::map<Address, std::size_t> ordered;
        for (const auto& [block, size] : blocks) ordered[block.address()] = size;
        ASSERT_EQ(ordered.size(), blocks.size());
        Address end = 1;
        for (const auto& [address, size] : ordered) {
            ASSERT_TRUE(address >= end && address % 256 == 0);
            end = address + size;
        }
        blocks.clear();
        const mlc_info_t slab = query(ordered.begin()->first).info;
        EXPECT_GT(slab.length, 2 * kMiB);
        EXPECT_EQ(Staging::take(gpu, place, slab.length).address(), address_of(slab.base));
    }
}

TEST_F(Stagings, TheLargestMessageFitsInEachDirectionAfterAnyOthers) {
    for (const std::size_t size : {1, 33, 70, 100, 130, 195, 256}) {
        const Staging out = Staging::take(gpu, Place::kDevice, size * kMiB);
        const Staging in = Staging::take(gpu, Place::kDevice, size * kMiB);
        EXPECT_TRUE(out && in) << size;
    }
}

TEST_F(Stagings, PageableMemoryIsCommittedAsItIsWrittenAndThenKept) {
    const Staging oversized = Staging::take(nullptr, Place::kPageable, 4096 * kMiB);
    ASSERT_TRUE(oversized);
    EXPECT_FALSE(is_resident(oversized.address() + 100 * kMiB));
    std::memset(pointer_to(Staging::take(nullptr, Place::kPageable, kMiB).address()), 1, kMiB);
    EXPECT_TRUE(is_resident(Staging::take(nullptr, Place::kPageable, kMiB).address() + kMiB / 2));
}

TEST_F(Stagings, ItDiesAtAResetAndTheNewContextGetsItsOwn) {
    for (int round = 0; round < 2; ++round) {
        cuda.cuDevicePrimaryCtxRetain(&primary, 0);
        cuda.cuCtxSetCurrent(primary);
        side = make_stream();
        const DevicePointer buffer = allocate(8);
        transfer::Gpu* const old = std::exchange(gpu, transfer::gpu_for(query(buffer).info));
        ASSERT_NE(gpu, old);
        load_kernels();
        expect_all_sorts_right();
        const Staging device = Staging::take(gpu, Place::kDevice, 8);
        const Staging pinned = Staging::take(gpu, Place::kPinned, 8);
        EXPECT_TRUE(device.is_alive() && pinned.is_alive());
        const Layout layout = Layout::run(8);
        const Piece piece{buffer, &layout, 8, device.address(), Place::kDevice};
        Copy copy;
        copy.start(*gpu, Direction::kPack, {&piece, 1});

        cuda.cuDevicePrimaryCtxReset_v2(0);
        EXPECT_EQ(copy.poll(), Copy::State::kFailed);
        EXPECT_FALSE(device.is_alive() || pinned.is_alive());
        EXPECT_FALSE(Staging::take(gpu, Place::kPinned, 8));
        copy.start(*gpu, Direction::kPack, {&piece, 1});
        EXPECT_FALSE(copy.wait());
    }
}

TEST_F(Stagings, AForkedChildTouchesNothing) {
    load_kernels();
    Staging staging = Staging::take(gpu, Place::kPinned, 80);
    const Layout layout = strided(8, 10, 16);
    const Piece piece{allocate(160), &layout, 80, staging.address(), Place::kPinned};
    const mlc_info_t buffer = query(piece.base).info;
    Copy copy;
    copy.start(*gpu, Direction::kPack, {&piece, 1});
    const pid_t child = fork();
    if (child == 0) {
        const bool is_dead = !copy.wait() && !staging.is_alive() &&
                             !Staging::take(gpu, Place::kDevice, 8) && !transfer::gpu_for(buffer);
        staging = {};
        _exit(is_dead ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(copy.wait());
}

TEST_F(Reported, StagingIsNoLeak) {
    ASSERT_EQ(mlc_report_start(), MLC_OK);
    const Staging staging = Staging::take(gpu, Place::kDevice, 37 * kMiB);
    allocate(12'345);
    FILE* const file = std::tmpfile();
    ASSERT_EQ(mlc_report_write(MLC_REPORT_JSON, fileno(file)), MLC_OK);
    std::string text(kMiB, '\0');
    text.resize(pread(fileno(file), text.data(), text.size(), 0));
    std::fclose(file);
    const std::size_t leaks = text.find("\"not_freed\"");
    ASSERT_NE(leaks, text.npos) << text;
    EXPECT_NE(text.find("12345", leaks), text.npos) << text;
    EXPECT_EQ(text.find(':' + std::to_string(query(staging.address()).info.length) + ',', leaks),
              text.npos)
        << text;
}

TEST_F(Capped, NoMoreIsTakenThanTheLimit) {
    const std::size_t limit = options().staging_limit;
    EXPECT_FALSE(Staging::take(gpu, Place::kPinned, limit + 1));
    std::vector<Staging> blocks;
    while (Staging block = Staging::take(gpu, Place::kDevice, kMiB))
        blocks.push_back(std::move(block));
    EXPECT_EQ(blocks.size(), limit > 2 * kMiB ? limit / kMiB : 0);
}

TEST_F(Capped, CopiesAreRightWithNoStagingLeft) {
    load_kernels();
    std::vector<Staging> blocks;
    if (options().staging_limit <= 64 * kMiB) {
        while (Staging block = Staging::take(gpu, Place::kPinned, kMiB))
            blocks.push_back(std::move(block));
    }
    while (Staging block = Staging::take(gpu, Place::kDevice, kMiB))
        blocks.push_back(std::move(block));
    for (const Layout& layout : {Layout::run(999), strided(8, 999, 24), indexed(99, 8, 9)}) {
        expect_right({{layout, Place::kPageable}});
    }
}

TEST_F(StagingsSim, ASmallCardGivesASixteenthAndAFullOneNothing) {
    SIM(set_capacity)(0, 1024 * kMiB);
    EXPECT_FALSE(Staging::take(gpu, Place::kDevice, 65 * kMiB));
    const DevicePointer most = allocate(960 * kMiB);
    EXPECT_FALSE(Staging::take(gpu, Place::kDevice, 8));
    expect_right({{strided(8, 99, 24), Place::kPinned}});
    cuda.cuMemFree_v2(most);
    EXPECT_TRUE(Staging::take(gpu, Place::kDevice, 64 * kMiB));
    SIM(set_capacity)(0, 80 * 1024 * kMiB);
}

TEST_F(StagingsSim, NoContextIsCreatedForABuffer) {
    EXPECT_EQ(transfer::gpu_for({.kind = MLC_KIND_DEVICE, .device = 1}), nullptr);
    EXPECT_EQ(current_context(), context);
    Context second = nullptr;
    cuda.cuDevicePrimaryCtxRetain(&second, 1);
    const transfer::Gpu* const found = transfer::gpu_for({.kind = MLC_KIND_DEVICE, .device = 1});
    EXPECT_TRUE(found != nullptr && found->context == second);
    cuda.cuDevicePrimaryCtxRelease_v2(1);
    EXPECT_EQ(transfer::gpu_for({.kind = MLC_KIND_DEVICE, .device = 1}), nullptr);
}

}  // namespace
}  // namespace mlc::test
