// mlc_share_export, mlc_share_open and mlc_share_close, between processes that behave.
#include <array>

#include "share/fixture.hpp"

namespace mlc::test {
namespace {

TEST_F(Share, BothSidesSeeTheOthersWritesToARange) {
    for (const Memory memory : kBothKinds) {
        const DevicePointer base = make(memory, 1).base;
        const DevicePointer range =
            open(exporter([=] { return there::share(base + kPage, kPage); }));
        exporter([=] { there::fill(base + kPage, kPage, 2); });
        EXPECT_EQ(contents(range, kPage), 2U);
        importer([=] { there::fill(range, kPage, 3); });
        EXPECT_EQ(exporter([=] { return there::contents(base + kPage, kPage); }), 3U);
        EXPECT_EQ(exporter([=] { return there::contents(base, kPage); }), 1U);
    }
}

TEST_F(Share, APoolsBlocksShareAMappingUntilTheirSlabGoes) {
    const auto pool = exporter([] {
        const auto attr = sized<mlc_pool_attr_t>();
        mlc_pool_t made{};
        there::require_ok(mlc_init());
        there::require_ok(mlc_pool_create(&attr, &made));
        return made;
    });
    const auto take = [&](std::uint32_t value) {
        return exporter([=] {
            void* block = nullptr;
            there::require_ok(mlc_pool_alloc(pool, kPage, nullptr, &block));
            const DevicePointer base = tools::as_address(block);
            there::fill(base, kPage, value);
            return Exported{Memory::kPlain, base, there::share(base, kPage)};
        });
    };
    const Exported first = take(1), second = take(2);
    EXPECT_EQ(read(first.token, kPage), 1U);
    EXPECT_EQ(read(second.token, kPage), 2U);
    const DevicePointer mapped = keep(first.token);
    EXPECT_EQ(keep(second.token) - mapped, second.base - first.base);

    exporter([=] {
        there::require_ok(mlc_pool_free(as_pointer(first.base), nullptr));
        there::require_ok(mlc_pool_free(as_pointer(second.base), nullptr));
        drive("cuCtxSynchronize");
        there::require_ok(mlc_pool_destroy(pool));
    });
    EXPECT_EQ(try_open(first.token), kRevoked);
    close_another_allocation();
    EXPECT_FALSE(is_mapped(mapped));
}

TEST_F(Share, ARangeSpansChunksAndItsReservationMayGrow) {
    const DevicePointer base = exporter([] { return there::reserve(4); });
    const auto grow_to = [&](std::size_t chunks) {
        return exporter([=] {
            there::map_chunk(base + (chunks - 1) * kChunk, 7);
            return there::share(base + kPage, chunks * kChunk - kPage);
        });
    };
    const DevicePointer first = open(grow_to(1));
    for (std::size_t chunks = 2; chunks <= 4; ++chunks) {
        EXPECT_EQ(read(grow_to(chunks), chunks * kChunk - kPage), 7U);
    }
    EXPECT_EQ(contents(first, kChunk - kPage), 7U);
}

// Together the reservations are longer than a process's address space.
#ifndef __SANITIZE_THREAD__  // which leaves too little address space
TEST_F(Share, ChunksOfEightHugeReservationsAreOpenAtOnce) {
    constexpr std::size_t kChunks = (std::size_t{16} << 40) / kChunk;
    std::array<Peer, 8> ranks;
    std::vector<DevicePointer> addresses;
    for (Peer& rank : ranks) {
        addresses.push_back(open(rank([value = std::uint32_t(addresses.size() + 1)] {
            there::use_device();
            const DevicePointer last = there::reserve(kChunks) + (kChunks - 1) * kChunk;
            there::map_chunk(last, value);
            return there::share(last, kChunk);
        })));
    }
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
        EXPECT_EQ(contents(addresses[rank]), rank + 1);
    }
}
#endif

// Two chunks, of which the second is replaced.
class Remapping : public Share {
  protected:
    mlc_token_t remap(std::uint32_t value) {
        return exporter([value, base = base] {
            there::cuda().cuMemUnmap(base + kChunk, kChunk);
            there::map_chunk(base + kChunk, value);
            there::fill(base, kChunk, value);
            return there::share(base, 2 * kChunk);
        });
    }

    const DevicePointer base = exporter([] {
        const DevicePointer reserved = there::reserve(2);
        there::map_chunk(reserved, 1);
        there::map_chunk(reserved + kChunk, 1);
        return reserved;
    });
};

TEST_F(Remapping, RevokesOnlyTheTokensOverThatChunk) {
    const mlc_token_t beside = exporter([base = base] { return there::share(base, kChunk); });
    mlc_token_t old = remap(2);
    for (std::uint32_t value = 3; value < 20; ++value) {
        EXPECT_EQ(read(old, 2 * kChunk), value - 1);
        const mlc_token_t replaced = std::exchange(old, remap(value));
        EXPECT_EQ(try_open(replaced), kRevoked);
        EXPECT_EQ(read(beside), value);
    }
}

TEST_F(Remapping, LeavesAnOpenRangeItsOldChunk) {
    const mlc_token_t old = remap(2);
    const DevicePointer before = open(old);
    const DevicePointer after = open(remap(3));
    EXPECT_EQ(contents(after, 2 * kChunk), 3U);
    EXPECT_EQ(contents(before + kChunk), 2U);
    EXPECT_EQ(try_open(old), kRevoked);
    close(before);
    EXPECT_TRUE(gets_unmapped(before + kChunk));
    EXPECT_EQ(contents(after, 2 * kChunk), 3U);
}

TEST_F(Remapping, DropsAKeptMappingOverThatChunk) {
    const DevicePointer mapped = keep(remap(2));
    EXPECT_TRUE(is_mapped(mapped));
    remap(3);
    EXPECT_TRUE(gets_unmapped(mapped) && gets_unmapped(mapped + kChunk));
}

TEST_F(Share, AFreeRevokesTheToken) {
    for (const Memory memory : kBothKinds) {
        const Exported buffer = make(memory, 1);
        keep(buffer.token);
        free(buffer);
        EXPECT_EQ(try_open(buffer.token), kRevoked);
        EXPECT_EQ(read(make(memory, 2).token), 2U);
        EXPECT_EQ(try_open(buffer.token), kRevoked);
    }
}

TEST_F(Share, AnOpenRangeOutlivesItsExportersFreeAndExit) {
    const Exported plain = make(Memory::kPlain, 1), chunk = make(Memory::kVmm, 2);
    const DevicePointer first = open(plain.token), second = open(chunk.token);
    free(plain);
    free(chunk);
    let_importer_catch_up();
    EXPECT_EQ(contents(first), 1U);
    EXPECT_EQ(exporter.exit(), 0);
    EXPECT_TRUE(eventually([&] { return try_open(plain.token) == kUnreachable; }));
    EXPECT_EQ(contents(first), 1U);
    EXPECT_EQ(contents(second), 2U);
    close(first);
    close(second);
    EXPECT_FALSE(is_mapped(first) || is_mapped(second));
    EXPECT_EQ(importer.exit(), 0);
}

TEST_F(Share, AnExporterOpensItsOwnTokenInPlace) {
    for (const Memory memory : kBothKinds) {
        const Exported buffer = make(memory, 1);
        EXPECT_EQ(exporter([=] { return there::open(buffer.token); }), buffer.base);
        free(buffer);
        exporter([=] { there::close(buffer.base); });
        EXPECT_EQ(exporter([=] { return there::try_open(buffer.token); }), kRevoked);
    }
}

TEST_F(Share, TokensAreStillRevokedAfterTheLastFinalize) {
    exporter([] { mlc_init(); });
    const Exported buffer = make(Memory::kPlain, 1);
    exporter([] { mlc_finalize(); });
    free(buffer);
    EXPECT_EQ(try_open(buffer.token), kRevoked);
}

TEST_F(Share, AHandlerOfAFreeCanUseItsTokenButNotMakeOne) {
    const Exported buffer = make(Memory::kPlain, 1);
    const auto [opened, exported] = exporter([=] {
        std::array<mlc_status_t, 2> statuses{MLC_ERR_DRIVER, MLC_OK};
        const auto react = [&](const mlc_event_t& event) {
            mlc_token_t token{};
            statuses = {there::try_open(buffer.token).status,
                        mlc_share_export(event.base, 1, &token)};
        };
        mlc_init();
        const Listener listener({.events = MLC_EVENT_FREE, .react = react});
        there::cuda().cuMemFree_v2(buffer.base);
        return statuses;
    });
    EXPECT_OK(opened);
    EXPECT_STATUS(exported, MLC_ERR_UNSUPPORTED);
}

TEST_F(Share, ThreadsOnEveryDeviceOpenAtOnce) {
    for (const Memory memory : kBothKinds) {
        const Exported buffer = make(memory, 5);
        const auto addresses = importer([=] {
            int devices = 0;
            there::cuda().cuDeviceGetCount(&devices);
            std::array<DevicePointer, 6> found{};  // left 0 by wrong data
            std::vector<std::jthread> threads;
            for (std::size_t index = 0; index < found.size(); ++index) {
                threads.emplace_back([&, index] {
                    there::use_device(static_cast<int>(index) % std::min(devices, 2));
                    for (int round = 0; round < 20; ++round) {
                        const DevicePointer address = there::open(buffer.token);
                        const bool is_right = there::contents(address, kPage) == 5;
                        there::close(address);
                        found.at(index) = is_right ? address : 0;
                        if (!is_right) break;
                    }
                });
            }
            threads.clear();
            return found;
        });
        EXPECT_EQ(std::ranges::count(addresses, 0), 0);
    }
}

TEST_F(Share, WhatCannotBeExportedIsRefusedByItsCause) {
    const auto export_of = [&](DevicePointer address, std::size_t length) {
        return exporter([=] {
            mlc_token_t token{};
            return mlc_share_export(as_pointer(address), length, &token);
        });
    };
    const auto [host, managed, pooled, reserved] = exporter([] {
        static char bytes[kPage];
        std::array<DevicePointer, 4> made{tools::as_address(bytes), 0, 0, there::reserve(4)};
        there::cuda().cuMemAllocManaged(&made[1], kPage, 1);
        there::cuda().cuMemAllocAsync(&made[2], kPage, nullptr);
        there::map_chunk(made[3], 1);
        there::map_chunk(made[3] + 2 * kChunk, 1, /*handle_types=*/0);
        there::map_chunk(made[3] + 3 * kChunk, 1);
        return made;
    });
    const DevicePointer plain = make(Memory::kPlain, 1).base;
    EXPECT_STATUS(export_of(0, 1), MLC_ERR_RANGE_NULL);
    EXPECT_STATUS(export_of(plain, 0), MLC_ERR_RANGE_EMPTY);
    EXPECT_STATUS(export_of(plain, SIZE_MAX), MLC_ERR_RANGE_WRAPS);
    EXPECT_STATUS(export_of(plain + 1, kChunk), MLC_ERR_RANGE_SPANS);
    EXPECT_STATUS(export_of(reserved + 3 * kChunk, kChunk + 1), MLC_ERR_RANGE_SPANS);
    EXPECT_STATUS(export_of(reserved, kChunk + 1), MLC_ERR_RANGE_MIXED);
    EXPECT_STATUS(export_of(host, 1), MLC_ERR_WRONG_KIND);
    EXPECT_STATUS(export_of(managed, 1), MLC_ERR_WRONG_KIND);
    EXPECT_STATUS(export_of(pooled, 1), MLC_ERR_UNSUPPORTED);
    EXPECT_STATUS(export_of(reserved + 2 * kChunk, 1), MLC_ERR_UNSUPPORTED);
    EXPECT_STATUS(mlc_share_export(as_pointer(plain), 1, nullptr), MLC_ERR_INVALID_ARGUMENT);
}

TEST_F(Share, ImportedMemoryIsNotPassedOn) {
    for (const Memory memory : kBothKinds) {
        const DevicePointer address = open(make(memory, 1).token);
        EXPECT_STATUS(importer([=] {
                          mlc_token_t token{};
                          return mlc_share_export(as_pointer(address), 1, &token);
                      }),
                      MLC_ERR_UNSUPPORTED);
    }
}

TEST_F(Share, AProcessWithoutHooksCanImportButNotExport) {
    const mlc_token_t token = make(Memory::kPlain, 4).token;
    Peer unhooked("UCX_MEM_CUDA_HOOK_MODE=none");
    EXPECT_STATUS(unhooked([] {
                      there::use_device();
                      mlc_token_t unused{};
                      return mlc_share_export(as_pointer(there::allocate(kPage, 1)), kPage,
                                              &unused);
                  }),
                  MLC_ERR_UNSUPPORTED);
    EXPECT_EQ(unhooked([=] { return there::contents(there::open(token), kChunk); }), 4U);
}

TEST_F(Share, OpeningNeedsAContextAndClosingAnOpenRange) {
    for (const Memory memory : kBothKinds) {
        const mlc_token_t token = make(memory, 1).token;
        importer([] { there::cuda().cuCtxSetCurrent(nullptr); });
        EXPECT_EQ(try_open(token), Outcome{MLC_ERR_NO_CONTEXT});
        importer([] { there::use_device(); });
        void* const closed = as_pointer(keep(token));
        EXPECT_STATUS(importer([=] { return mlc_share_close(closed); }), MLC_ERR_FOREIGN_POINTER);
        EXPECT_STATUS(mlc_share_open(&token, nullptr), MLC_ERR_INVALID_ARGUMENT);
    }
}

}  // namespace
}  // namespace mlc::test
