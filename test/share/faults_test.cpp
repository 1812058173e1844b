// A peer that dies, stops, forks, resets its device or meets a limit.
#include <sys/resource.h>
#include <sys/wait.h>

#include "share/fixture.hpp"

namespace mlc::test {
namespace {

using Faults = Share;
using FaultsSim = Share;

// In a peer. Only the standard descriptors are below 3, and they are taken.
void allow_descriptors(bool allowed) {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = allowed ? limit.rlim_max : 3;
    setrlimit(RLIMIT_NOFILE, &limit);
}

void allow_one_more_descriptor() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = Descriptor(dup(STDIN_FILENO)).get() + 1;
    setrlimit(RLIMIT_NOFILE, &limit);
}

void reset_device() {
    there::cuda().cuDevicePrimaryCtxReset_v2(0);
    there::use_device();
}

TEST_F(Faults, AKilledExportersMappingsAreDropped) {
    const Exported plain = make(Memory::kPlain, 1), chunk = make(Memory::kVmm, 1);
    const DevicePointer first = keep(plain.token), second = keep(chunk.token);
    exporter.kill();
    EXPECT_TRUE(gets_unmapped(second));
    Peer other;
    close(open(other([] {
        there::use_device();
        return there::share(there::allocate(kPage, 1), kPage);
    })));
    EXPECT_FALSE(is_mapped(first));
    EXPECT_EQ(try_open(plain.token), kUnreachable);
    EXPECT_EQ(try_open(chunk.token), kUnreachable);
}

TEST_F(Faults, AStoppedExporterFailsOnlyWhatIsNotMappedYet) {
    const Exported known = make(Memory::kPlain, 1), unknown = make(Memory::kVmm, 2);
    keep(known.token);
    exporter.stop();
    EXPECT_EQ(read(known.token), 1U);
    EXPECT_EQ(try_open(unknown.token), (Outcome{MLC_ERR_IO, ETIMEDOUT}));
    exporter.resume();
    EXPECT_EQ(read(make(Memory::kVmm, 3).token), 3U);  // and not the late answer's chunk
    EXPECT_EQ(read(unknown.token), 2U);
}

TEST_F(Faults, AStoppedImporterHoldsUpNoFreeAndMissesNone) {
    const Exported last = make(Memory::kVmm, 1);
    const DevicePointer mapped = keep(last.token);
    importer.stop();
    exporter([] {
        for (int count = 0; count < 3000; ++count) {
            DevicePointer base = 0;
            there::cuda().cuMemAlloc_v2(&base, kPage);
            there::share(base, kPage);
            there::cuda().cuMemFree_v2(base);
        }
    });
    free(last);
    importer.resume();
    EXPECT_EQ(try_open(last.token), kRevoked);
    EXPECT_TRUE(gets_unmapped(mapped));
}

TEST_F(Faults, AKilledImporterCostsItsExporterNothing) {
    const Exported buffer = make(Memory::kVmm, 1);
    open(buffer.token);
    importer.kill();
    free(buffer);
    EXPECT_EQ(exporter.exit(), 0);
}

TEST_F(Faults, AnImporterWithoutDescriptorsSaysSoAndRecovers) {
    constexpr Outcome kNoDescriptor{MLC_ERR_IO, EMFILE};
    const Exported first = make(Memory::kVmm, 1), second = make(Memory::kVmm, 2);
    importer([] { there::share(there::allocate(kPage, 1), kPage); });  // starts its thread
    importer([] { allow_descriptors(false); });
    EXPECT_EQ(try_open(first.token), kNoDescriptor) << "for the socket";
    importer([] {
        allow_descriptors(true);
        allow_one_more_descriptor();
    });
    EXPECT_EQ(try_open(first.token), kNoDescriptor) << "for the board";
    importer([] { allow_descriptors(true); });
    EXPECT_EQ(read(first.token), 1U);

    importer([] { allow_descriptors(false); });
    EXPECT_EQ(try_open(second.token), kNoDescriptor) << "for the chunk";
    importer([] { allow_descriptors(true); });
    EXPECT_EQ(read(second.token), 2U);
}

TEST_F(Faults, AnExporterWithoutDescriptorsSaysSoAndRecovers) {
    const Outcome at_first = exporter([] {
        void* const data = as_pointer(there::allocate(kPage, 1));
        mlc_token_t token{};
        mlc_init();
        allow_descriptors(false);
        const Outcome outcome{mlc_share_export(data, kPage, &token), errno};
        allow_descriptors(true);
        return outcome;
    });
    EXPECT_EQ(at_first, (Outcome{MLC_ERR_IO, EMFILE}));

    let_importer_catch_up();
    const Exported chunk = make(Memory::kVmm, 2);
    exporter([] { allow_descriptors(false); });
    EXPECT_EQ(try_open(chunk.token), Outcome{MLC_ERR_DRIVER});
    exporter([] { allow_descriptors(true); });
    EXPECT_EQ(read(chunk.token), 2U);
}

TEST_F(Faults, ALimitOnFileSizesRaisesNoSignal) {
    const DevicePointer base = exporter([] { return there::allocate(kChunk, 1); });
    const auto export_under = [&](rlim_t bytes) {
        return exporter([=] {
            rlimit before{};
            getrlimit(RLIMIT_FSIZE, &before);
            const rlimit lower{bytes, before.rlim_max};
            setrlimit(RLIMIT_FSIZE, &lower);
            mlc_token_t token{};
            const mlc_status_t status = mlc_share_export(as_pointer(base), kChunk, &token);
            const Outcome outcome{status, status == MLC_ERR_IO ? errno : 0};
            setrlimit(RLIMIT_FSIZE, &before);
            return outcome;
        });
    };
    EXPECT_EQ(export_under(0), (Outcome{MLC_ERR_IO, EFBIG}));
    EXPECT_EQ(export_under(1'000'001), Outcome{});
    EXPECT_EQ(read(exporter([=] { return there::share(base, kChunk); })), 1U);
}

TEST_F(FaultsSim, AGpuThatCannotBeMappedIsAnErrorAndLeavesNothing) {
    constexpr int kPeerAccessUnsupported = 217;
    const mlc_token_t plain = make(Memory::kPlain, 1).token;
    importer([] { SIM(fail)("cuIpcOpenMemHandle_v2", 1, kPeerAccessUnsupported); });
    EXPECT_EQ(try_open(plain), Outcome{MLC_ERR_DRIVER});
    EXPECT_EQ(read(plain), 1U);

    const mlc_token_t chunks = exporter([] {
        const DevicePointer base = there::reserve(2);
        for (const DevicePointer address : {base, base + kChunk}) there::map_chunk(address, 2);
        return there::share(base, 2 * kChunk);
    });
    importer([] { SIM(fail)("cuMemSetAccess", 2, kPeerAccessUnsupported); });
    EXPECT_EQ(try_open(chunks), Outcome{MLC_ERR_UNSUPPORTED});
    EXPECT_EQ(importer([] { return SIM(calls)("cuMemAddressFree"); }), 1U);
    EXPECT_EQ(importer([] { return SIM(errors)("cuMemAddressFree"); }), 0U);
    EXPECT_EQ(read(chunks, 2 * kChunk), 2U);
}

// A slow machine can only make a broken exporter pass.
TEST_F(Faults, AnImporterThatCouldNotBeAcceptedIsAcceptedLater) {
    const Exported buffer = make(Memory::kPlain, 1);
    importer([] { mlc_init(); });
    exporter([] { allow_descriptors(false); });
    const std::jthread relief([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(300));
        exporter([] { allow_descriptors(true); });
    });
    EXPECT_EQ(try_open(buffer.token), kOpens);
}

TEST_F(Faults, AForkedChildIsRefusedAndDisturbsNothing) {
    const Exported buffer = make(Memory::kPlain, 1);
    const DevicePointer address = open(buffer.token);
    const auto refusals_in_a_child = [&](Peer& parent, void* data) {
        return parent([=] {
            const pid_t child = fork();
            if (child == 0) {
                mlc_token_t token{};
                const std::vector statuses{mlc_share_export(data, 1, &token),
                                           there::try_open(buffer.token).status,
                                           mlc_share_close(data)};
                _exit(static_cast<int>(std::ranges::count(statuses, MLC_ERR_UNSUPPORTED)));
            }
            int status = 0;
            waitpid(child, &status, 0);
            return WEXITSTATUS(status);
        });
    };
    EXPECT_EQ(refusals_in_a_child(exporter, as_pointer(buffer.base)), 3);
    EXPECT_EQ(refusals_in_a_child(importer, as_pointer(address)), 3);
    EXPECT_EQ(read(make(Memory::kVmm, 2).token), 2U);
    close(address);
    EXPECT_FALSE(is_mapped(address));
}

TEST_F(Faults, AForkedChildDoesNotKeepItsDeadParentReachable) {
    const Exported buffer = make(Memory::kVmm, 1);
    keep(buffer.token);
    exporter([] {
        char byte = 0;
        if (fork() == 0)
            _exit(static_cast<int>(::read(STDIN_FILENO, &byte, 1)));  // until the test ends
    });
    exporter.kill();
    EXPECT_TRUE(eventually([&] { return try_open(buffer.token) == kUnreachable; }));
}

TEST_F(Faults, AnExportersResetRevokesItsAllocationsAndSparesItsChunks) {
    const Exported plain = make(Memory::kPlain, 1), chunk = make(Memory::kVmm, 2);
    const DevicePointer mapped = keep(plain.token);
    exporter([] { reset_device(); });
    EXPECT_EQ(try_open(plain.token), kRevoked);
    EXPECT_EQ(read(make(Memory::kPlain, 3).token), 3U);
    EXPECT_FALSE(is_mapped(mapped));
    EXPECT_EQ(read(chunk.token), 2U);
}

TEST_F(Faults, AfterAnImportersResetATokenOpensAgain) {
    for (const Memory memory : kBothKinds) {
        const Exported buffer = make(memory, 1);
        keep(buffer.token);
        importer([] { reset_device(); });
        EXPECT_EQ(read(buffer.token), 1U);
    }
}

TEST_F(FaultsSim, ClosingWhatAResetTookLeavesTheDriverAlone) {
    const DevicePointer address = open(make(Memory::kPlain, 1).token);
    importer([] { reset_device(); });
    close(address);
    EXPECT_EQ(importer([] { return SIM(calls)("cuCtxRecordEvent"); }), 0U);
    EXPECT_EQ(importer([] { return SIM(calls)("cuIpcCloseMemHandle"); }), 0U);
}

// Several rounds, since the addresses of the first are seldom given out again.
TEST_F(Faults, ClosingWhatAResetTookLeavesItsSuccessorOpen) {
    const Exported buffer = make(Memory::kPlain, 1);
    DevicePointer after = open(buffer.token);
    for (int round = 0; round < 4; ++round) {
        importer([] { reset_device(); });
        close(std::exchange(after, open(buffer.token)));
    }
    free(buffer);
    let_importer_catch_up();
    ASSERT_TRUE(is_mapped(after));
    EXPECT_EQ(contents(after), 1U);
    close(after);
    EXPECT_TRUE(gets_unmapped(after));
}

}  // namespace
}  // namespace mlc::test
