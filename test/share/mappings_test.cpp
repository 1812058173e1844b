// How long an importer's mappings last, and what their unmapping waits for.
#include "share/fixture.hpp"

namespace mlc::test {
namespace {

using Mappings = Share;
using MappingsSim = Share;

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr std::size_t kSmall = kMiB / 4;

std::size_t available_memory() {
    std::size_t bytes = 0, total = 0;
    drive("cuMemGetInfo_v2", &bytes, &total);
    return bytes;
}

TEST_F(Mappings, TheLastCloseUnmaps) {
    for (const Memory memory : kBothKinds) {
        const mlc_token_t token = make(memory, 1).token;
        const DevicePointer address = open(token);
        EXPECT_EQ(open(token), address);
        close(address);
        EXPECT_EQ(contents(address), 1U);
        close(address);
        EXPECT_FALSE(is_mapped(address));
    }
}

TEST_F(MappingsSim, AStoppedImporterKeepsNothingThatItOpenedOnce) {
    let_importer_catch_up();  // each side keeps a chunk from its first use
    for (const Memory memory : kBothKinds) {
        const std::size_t before = exporter([] { return available_memory(); });
        const Exported buffer = make(memory, 1);
        EXPECT_EQ(read(buffer.token), 1U);
        importer.stop();
        free(buffer);
        EXPECT_EQ(exporter([] { return available_memory(); }), before);
        importer.resume();
    }
}

TEST_F(MappingsSim, MemoryThatIsOpenedAgainAndAgainIsMappedNoMore) {
    const auto calls = [] {
        return SIM(calls)("cuIpcGetMemHandle") + SIM(calls)("cuIpcOpenMemHandle_v2") +
               SIM(calls)("cuMemExportToShareableHandle") +
               SIM(calls)("cuMemImportFromShareableHandle") + SIM(context_waits)();
    };
    for (const Memory memory : kBothKinds) {
        const auto at_first = importer(calls);
        const Exported buffer = make(memory, 1);
        keep(buffer.token);
        const auto before = std::pair(exporter(calls), importer(calls));
        EXPECT_GT(before.second, at_first);
        EXPECT_EQ(read(exporter([=] { return there::share(buffer.base + kPage, kPage); }), kPage),
                  1U);
        EXPECT_EQ(std::pair(exporter(calls), importer(calls)), before);
    }
}

TEST_F(Mappings, NoMoreThan256MiBAreKept) {
    const Exported first = make_plain(200 * kMiB, 1), second = make_plain(100 * kMiB, 2);
    EXPECT_TRUE(is_mapped(keep(first.token)));
    EXPECT_FALSE(is_mapped(keep(second.token)));
    free(first);
    EXPECT_TRUE(is_mapped(keep(second.token)));
}

TEST_F(Mappings, WhatAnEndedContextKeptMakesRoom) {
    const mlc_token_t token = make_plain(200 * kMiB, 1).token;
    keep(token);
    importer([] {
        there::cuda().cuDevicePrimaryCtxReset_v2(0);
        there::use_device();
    });
    EXPECT_TRUE(is_mapped(keep(make_plain(100 * kMiB, 2).token)));
}

TEST_F(Mappings, AKeptChunkGoesAtItsFreeAndAKeptAllocationAtTheNextClose) {
    const Exported plain = make(Memory::kPlain, 1), chunk = make(Memory::kVmm, 1);
    const DevicePointer plain_mapped = keep(plain.token), chunk_mapped = keep(chunk.token);
    EXPECT_TRUE(is_mapped(plain_mapped) && is_mapped(chunk_mapped));
    free(plain);
    free(chunk);
    EXPECT_TRUE(gets_unmapped(chunk_mapped));
    close_another_allocation();
    EXPECT_FALSE(is_mapped(plain_mapped));
}

TEST_F(Mappings, ACloseInABusyContextWaitsAndUnmaps) {
    const DevicePointer address = open(make(Memory::kPlain, 1).token);
    const Gate* const kernel = start_kernel();
    importer([=] { kernel->open_during([=] { there::close(address); }); });
    EXPECT_FALSE(is_mapped(address));
}

TEST_F(Mappings, ACloseReturnsBesideAKernelThatWaitsForTheProgram) {
    const mlc_token_t token = make_plain(kSmall, 1).token;
    const DevicePointer address = open(token);
    const Gate* const kernel = start_kernel();
    close(address);
    EXPECT_TRUE(is_mapped(address));
    EXPECT_EQ(read(token, kSmall), 1U);
    end_kernel(kernel);
    close_another_allocation();
    EXPECT_FALSE(is_mapped(address));
}

TEST_F(Mappings, AFreeAndAFailedAllocationWaitForNoKernelOfTheImporter) {
    const Exported plain = make(Memory::kPlain, 1), chunk = make(Memory::kVmm, 1);
    const DevicePointer plain_mapped = keep(plain.token), chunk_mapped = keep(chunk.token);
    const DevicePointer own = importer([] { return there::allocate(kPage, 1); });
    const auto allocation_fails = [] {
        DevicePointer base = 0;
        try {
            there::cuda().cuMemAlloc_v2(&base, std::size_t{1} << 40);
        } catch (const std::exception&) {
            return true;
        }
        return false;
    };
    const Gate* const kernel = start_kernel();
    free(plain);
    free(chunk);
    EXPECT_TRUE(exporter(allocation_fails));
    EXPECT_TRUE(importer(allocation_fails));
    EXPECT_TRUE(gets_unmapped(chunk_mapped));
    let_importer_catch_up();  // which a thread that waited in the driver's close could not do
    importer([=] { there::fill(own, kPage, 2); });
    EXPECT_TRUE(is_mapped(plain_mapped));
    end_kernel(kernel);
}

TEST_F(Mappings, ACloseBesideAnotherThreadsCaptureSpoilsNothing) {
    const DevicePointer address = open(make(Memory::kPlain, 1).token);
    importer([=] {
        Stream stream = nullptr;
        Handle graph = nullptr;
        there::cuda().cuStreamCreate(&stream, tools::kStreamNonBlocking);
        drive("cuStreamBeginCapture_v2", stream, /*global*/ 0);
        std::thread([=] { there::close(address); }).join();
        drive("cuStreamEndCapture", stream, &graph);
    });
    close_another_allocation();
    EXPECT_FALSE(is_mapped(address));
}

class WithoutContextEvents : public Share {
  protected:
    WithoutContextEvents() : Share("MEMLOCUS_CONTEXT_EVENTS=no") {}
};

TEST_F(WithoutContextEvents, ACloseWaitsInTheDriverAndUnmaps) {
    const DevicePointer address = open(make(Memory::kPlain, 1).token);
    const Gate* const kernel = start_kernel();
    importer([=] { kernel->open_during([=] { there::close(address); }); });
    EXPECT_FALSE(is_mapped(address));
}

TEST_F(MappingsSim, AMappingThatTwoThreadsRacedToMakeIsClosedTwice) {
    const Exported buffer = make_plain(kSmall, 1);
    const DevicePointer mapped = importer([=] {
        auto rival = [&] { there::open(buffer.token); };
        SIM(before)("cuIpcOpenMemHandle_v2", call<decltype(rival)>, &rival);
        return there::open(buffer.token);
    });
    EXPECT_EQ(importer([] { return SIM(calls)("cuIpcOpenMemHandle_v2"); }), 2U);
    close(mapped);
    EXPECT_EQ(contents(mapped, kSmall), 1U);
    close(mapped);
    EXPECT_FALSE(is_mapped(mapped));
}

// Small buffers, whose handle bytes repeat.
class Successors : public Share {
  protected:
    // What a transport in the two processes does: IPC of its own.
    DevicePointer open_by_handle(DevicePointer base) {
        const auto handle = exporter([=] {
            tools::IpcHandle made{};
            drive("cuIpcGetMemHandle", &made, base);
            return made;
        });
        return importer([=] {
            DevicePointer address = 0;
            drive("cuIpcOpenMemHandle_v2", &address, handle, tools::kIpcLazyPeerAccess);
            return address;
        });
    }

    void close_by_handle(DevicePointer address) {
        importer([=] { drive("cuIpcCloseMemHandle", address); });
    }

    void keep_their_block() { make_plain(kSmall, 9); }
};

TEST_F(Successors, ShowTheirOwnDataWhileTheirPredecessorsAreOpen) {
    for (const bool has_neighbour : {false, true}) {
        if (has_neighbour) keep_their_block();
        const Exported old = make_plain(kSmall, 1);
        const DevicePointer before = open(old.token);
        free(old);
        const Exported successor = make_plain(kSmall, 2);
        const DevicePointer after = open(successor.token);
        EXPECT_EQ(contents(after, kSmall), 2U);
        EXPECT_EQ(try_open(old.token), kRevoked);
        close(before);
        EXPECT_EQ(contents(after, kSmall), 2U);
        close(after);
        EXPECT_FALSE(is_mapped(after));
        free(successor);
    }
}

TEST_F(Successors, OfAnySizeReachATransportInTheImporter) {
    keep_their_block();
    std::uint32_t value = 0;
    for (const std::size_t size : {kSmall, kSmall / 2, 2 * kSmall}) {
        const Exported old = make_plain(kSmall, ++value);
        EXPECT_FALSE(is_mapped(keep(old.token)));
        free(old);
        const Exported successor = make_plain(size, ++value);
        const DevicePointer address = open_by_handle(successor.base);
        EXPECT_EQ(contents(address, size), value);
        close_by_handle(address);
        free(successor);
    }
}

TEST_F(Successors, LeaveATransportItsMappingOfTheSameHandle) {
    keep_their_block();
    const Exported old = make_plain(kSmall, 1);
    const DevicePointer theirs = open_by_handle(old.base);
    EXPECT_EQ(read(old.token, kSmall), 1U);
    EXPECT_EQ(contents(theirs, kSmall), 1U);
    free(old);
    EXPECT_EQ(read(make_plain(kSmall, 2).token, kSmall), 2U);
    EXPECT_TRUE(is_mapped(theirs));
    close_by_handle(theirs);
    EXPECT_FALSE(is_mapped(theirs));
}

TEST_F(Successors, OpenThoughAKernelDelayedTheirPredecessorsUnmapping) {
    keep_their_block();
    const Exported old = make_plain(kSmall, 1);
    const DevicePointer address = open(old.token);
    const Gate* const kernel = start_kernel();
    close(address);
    end_kernel(kernel);
    free(old);
    EXPECT_EQ(read(make_plain(2 * kSmall, 2).token, 2 * kSmall), 2U);
}

}  // namespace
}  // namespace mlc::test
