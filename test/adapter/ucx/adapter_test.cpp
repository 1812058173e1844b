// What UCX itself gets from the adapter.
#include "adapter/ucx/fixture.hpp"

namespace mlc::test {
namespace {

using Answered = Ucx;
FIXTURE_NEEDS(Answered, .modes = kBistro, .own_process = true);

TEST_F(Answered, ABufferIsUnknownUntilUcxHasJudgedIt) {
    allocate(4096);  // keeps the block, so that the address comes back
    const DevicePointer base = allocate(4096);
    EXPECT_EQ(type(ours, host), "host");
    EXPECT_EQ(type(ours, base), "unknown");
    learn(ucs_memtype_cache_update, base, 4096);
    EXPECT_EQ(type(ours, base + 96, 4000), "cuda");
    EXPECT_EQ(type(ours, base + 96, 4001), "unknown");
    EXPECT_EQ(*from_ucx<void*>("ucs_memtype_cache_global_instance"), nullptr);

    cuda.cuMemFree_v2(base);
    ASSERT_EQ(allocate(4096), base);
    EXPECT_EQ(type(ours, base), "unknown");
}

TEST_F(Answered, TheBoundsAreTheAllocationsOnlyIfUcxWantedAllOfIt) {
    const DevicePointer base = allocate(4096);
    for (const std::size_t wanted : {8, 4096}) {
        learn(ucs_memtype_cache_update, base, wanted);
        MemoryInfo info{};
        ASSERT_EQ(ours(as_pointer(base + 64), 8, &info), kOk);
        EXPECT_EQ(info.base, as_pointer(wanted == 8 ? base + 64 : base));
        EXPECT_EQ(info.length, wanted);
    }
}

TEST_F(Answered, ARangeOverVmmChunksHasTheTypeOfTheFirstAndItsOwnBounds) {
    constexpr std::size_t kSize = Reservation::kChunk;
    const Reservation reservation(cuda, 3);
    reservation.map(0);
    reservation.map(1);
    EXPECT_EQ(type(ours, reservation.base + 8, kSize), "unknown");
    learn(ucs_memtype_cache_update, reservation.base, kSize);

    MemoryInfo info{};
    ASSERT_EQ(ours(as_pointer(reservation.base + 8), kSize, &info), kOk);
    EXPECT_EQ(info.type, kTypeCuda);
    EXPECT_EQ(info.base, as_pointer(reservation.base + 8));
    EXPECT_EQ(info.length, kSize);
    EXPECT_EQ(type(ours, reservation.base + 8, 2 * kSize), "unknown");  // into a hole
    reservation.unmap(0);
    reservation.unmap(1);
}

// UCX asks the driver about a buffer with no device and no flags, and 1.22 would crash it.
TEST_F(Answered, AManagedPoolsMemoryIsKeptFromUcxsOwnQuery) {
    const DevicePointer base = allocate_from_managed_pool();
    MemoryInfo info{};
    ASSERT_EQ(ours(as_pointer(base), 8, &info), kOk);
    const bool crashes = written(theirs, base) > offsetof(MemoryInfo, flags);
    EXPECT_EQ(type(ours, base), crashes ? "cuda-managed" : "unknown");
    EXPECT_EQ(info.flags, crashes ? kRegistrable : 0);
}

TEST_F(Answered, MemoryThatIsNotCudasIsLeftToUcxsCache) {
    alignas(64) static char on_network_card[64];
    const DevicePointer foreign = tools::as_address(on_network_card);
    learn(ucs_memtype_cache_update, foreign, sizeof on_network_card, kTypeRocm);
    EXPECT_EQ(type(ours, foreign), "rocm");
    EXPECT_EQ(type(ours, host), "host");
}

using Fed = Ucx;
FIXTURE_NEEDS(Fed, .modes = kBistro, .own_process = true);

TEST_F(Fed, BuffersOlderThanTheCacheAreReplayed) {
    const DevicePointer base = allocate(kLarge);
    ASSERT_EQ(*from_ucx<void*>("ucs_memtype_cache_global_instance"), nullptr);
    EXPECT_EQ(type(theirs, base), "unknown");
    EXPECT_EQ(type(theirs, base + kLarge - 1), "unknown");
    EXPECT_EQ(type(theirs, host), "host");
}

TEST_F(Fed, StockInstallsNoHooks) { EXPECT_FALSE(modules_install_hooks()); }

TEST_F(Fed, TerritoryIsUnknownBeforeAnythingIsMappedThere) {
    DevicePointer base = 0;
    cuda.cuMemAddressReserve(&base, kLarge, 0, 0, 0);
    EXPECT_EQ(type(theirs, base + kLarge / 2), "unknown");
}

TEST_F(Fed, AFreeForgetsTheTypeAndLeavesNoHole) {
    const DevicePointer neighbour = allocate(4096);
    const DevicePointer base = allocate(4096);
    learn(their_update, neighbour, 4096);
    learn(their_update, base, 4096);
    ASSERT_EQ(type(theirs, base), "cuda");
    cuda.cuMemFree_v2(base);
    EXPECT_EQ(type(theirs, base), "unknown");
    EXPECT_EQ(type(theirs, neighbour), "cuda");
}

TEST_F(Fed, ARegistrationCacheHearsFrees) {
    ASSERT_EQ(listen_for_frees(), kOk);
    const DevicePointer base = allocate_async(1000);
    freed.clear();
    cuda.cuMemFreeAsync(base, nullptr);
    ASSERT_FALSE(freed.empty());
    EXPECT_EQ(freed.front(), std::pair(base, std::size_t{1000}));
}

TEST_F(Fed, AnAnswerIsNoLongerThanThisVersionsOwn) {
    const DevicePointer base = allocate(4096);
    EXPECT_EQ(written(ours, base), written(theirs, base));
}

using FedSim = Ucx;
FIXTURE_NEEDS(FedSim, .modes = kBistro, .own_process = true);

TEST_F(FedSim, LostTerritoryIsHostAgain) {
    const DevicePointer base = allocate(kLarge);
    ASSERT_EQ(type(theirs, base + kLarge / 2), "unknown");
    cuda.cuMemFree_v2(base);
    EXPECT_EQ(type(theirs, base + kLarge / 2), "host");
}

TEST_F(FedSim, GivingTheTerritoryUpCoversEverything) {
    ASSERT_EQ(type(theirs, host), "host");
    SIM(hide_reservations)(1);
    const DevicePointer hidden = allocate(4 * kLarge);
    EXPECT_EQ(type(theirs, hidden + kLarge), "unknown");
    EXPECT_EQ(type(theirs, host), "unknown");
    cuda.cuMemFree_v2(hidden);
    EXPECT_EQ(type(theirs, hidden), "unknown");
}

using Degraded = Ucx;
FIXTURE_NEEDS(Degraded, .modes = kReloc | kNoHooks, .own_process = true);

TEST_F(Degraded, UcxsCachesAreRefused) {
    EXPECT_EQ(type(theirs, allocate(4096)), "refused");
    EXPECT_EQ(listen_for_frees(), kUnsupported);
}

TEST_F(Degraded, AVerdictStillEndsWithItsBuffer) {
    allocate(4096);  // keeps the block, so that the address comes back
    const DevicePointer base = allocate(4096);
    learn(ucs_memtype_cache_update, base, 4096);
    EXPECT_EQ(type(ours, base), "cuda");
    cuda.cuMemFree_v2(base);
    ASSERT_EQ(allocate(4096), base);
    EXPECT_EQ(type(ours, base), "unknown");
}

// On UCX 1.22, whose export is a function of its CUDA module.
using WithCudaModule = Ucx;

TEST_F(WithCudaModule, OnlyAManagedPoolsMemoryIsKeptFromDmaBufExport) {
    struct DmaBuf {
        int fd;
        std::size_t offset;
    };
    void* module = dlopen("libuct_cuda.so.0", RTLD_LAZY);
    ASSERT_NE(module, nullptr) << dlerror();
    auto* export_buffer = reinterpret_cast<DmaBuf (*)(const void*, std::size_t, std::uint8_t)>(
        dlsym(module, "uct_cuda_copy_md_get_dmabuf"));
    ASSERT_NE(export_buffer, nullptr);
    const auto exports = [&](DevicePointer base) {
        return export_buffer(as_pointer(base), 8, kUnknownDevice).fd >= 0;
    };
    const bool machine_can = exports(allocate(kLarge));

    const DevicePointer managed = allocate_from_managed_pool();
    type(ours, host);
    EXPECT_FALSE(exports(managed));
    EXPECT_FALSE(exports(managed + 1000));
    EXPECT_EQ(exports(allocate(kLarge)), machine_can);
}

// Each library calls a UCX of its own; see client.c.
class TwoCopies : public Api {
  protected:
    struct Client {
        explicit Client(const char* name) : library(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
            if (library == nullptr) throw std::runtime_error(dlerror());
        }
        template <class Type>
        Type* find(const char* name) const {
            return reinterpret_cast<Type*>(dlsym(library, name));
        }
        std::string type(DevicePointer address) const {
            MemoryInfo info{};
            if (find<Lookup>("client_lookup")(as_pointer(address), 1, &info) != kOk) return "host";
            return find<const char*>("ucs_memory_type_names")[info.type];
        }

        void* library;
    };

    const std::array<Client, 2> clients{Client("libfirst.so"), Client("libsecond.so")};
};

TEST_F(TwoCopies, EachHasItsOwnLayoutVerdictsAndEvents) {
    const DevicePointer base = allocate(4096);
    std::array<int, 2> frees{};
    std::array<std::size_t, 2> lengths{};
    for (const std::size_t i : {0, 1}) {
        const Client& client = clients.at(i);
        const Callback count = [](int /*type*/, Event* /*event*/, void* n) {
            ++*static_cast<int*>(n);
        };
        ASSERT_EQ(client.find<AddHandler>("client_listen")(kEventFree, 0, count, &frees.at(i)),
                  kOk);
        EXPECT_EQ(client.type(tools::as_address(this)), "host");
        EXPECT_EQ(client.type(base), "unknown");
        client.find<Update>("client_update")(as_pointer(base), 4096, kTypeCuda, 0, kRegistrable);
        EXPECT_EQ(client.type(base), "cuda");
        lengths.at(i) = written(client.find<Lookup>("client_lookup"), base);
        EXPECT_EQ(*client.find<void*>("ucs_memtype_cache_global_instance"), nullptr);
    }
    cuda.cuMemFree_v2(base);
    EXPECT_EQ(frees, (std::array{1, 1}));

    EXPECT_NE(lengths[0], lengths[1]);
    for (const std::size_t i : {0, 1}) {
        auto* own = clients.at(i).find<Lookup>("ucs_memtype_cache_lookup");
        EXPECT_EQ(lengths.at(i), written(own, allocate(4096)));
    }
}

using BesideOtherGpus = Ucx;

TEST_F(BesideOtherGpus, TheirHooksAreInstalledAndBelieved) {
    EXPECT_TRUE(modules_install_hooks());
    ASSERT_EQ(type(ours, host), "host");
    Event event{as_pointer(host), 64, kTypeRocm};
    from_ucx<void(int, Event*)>("ucm_event_dispatch")(kEventAlloc, &event);
    EXPECT_EQ(type(ours, host), "rocm");
}

TEST_F(BesideOtherGpus, CudaMemoryIsStillFed) {
    const DevicePointer neighbour = allocate(4096);
    const DevicePointer base = allocate(4096);
    cuda.cuMemFree_v2(base);
    EXPECT_EQ(type(ours, base), "unknown");
    EXPECT_EQ(type(ours, neighbour), "unknown");
}

// On a UCX without CUDA modules, which hears of GPU memory from nobody else.
using LeftAlone = Ucx;

TEST_F(LeftAlone, UcxIsNeitherFedNorAnswered) {
    EXPECT_TRUE(modules_install_hooks());
    const DevicePointer base = allocate(4096);
    EXPECT_EQ(type(ours, base), "host");
    cuda.cuMemFree_v2(base);
    EXPECT_TRUE(freed.empty());
}

}  // namespace
}  // namespace mlc::test
