// The adapter against whichever UCX the loader finds. UCX's state lasts as long as the process, so
// each of these suites needs one to itself.
#include <dlfcn.h>

#include <array>
#include <stdexcept>

#include "adapter/ucx/abi.hpp"
#include "api/fixture.hpp"

using namespace mlc::adapter::ucx;

// The adapter's, as UCX's own calls would bind.
extern "C" {
Status ucm_set_event_handler(int events, int priority, Callback callback, void* arg);
Status ucs_memtype_cache_lookup(const void* address, std::size_t size, MemoryInfo* info);
void ucs_memtype_cache_update(const void* address, std::size_t size, int type, std::uint8_t device,
                              std::uint8_t flags);
}

namespace mlc::test {
namespace {

constexpr std::size_t kLarge = std::size_t{64} << 20;  // has a mapping to itself
constexpr int kTypeRocm = 3;

template <class Type>
Type* from_ucx(const char* name) {
    static void* const ucp = dlopen("libucp.so.0", RTLD_LAZY | RTLD_LOCAL);
    void* symbol = ucp != nullptr ? dlsym(ucp, name) : nullptr;
    if (symbol == nullptr) throw std::runtime_error(std::string("UCX lacks ") + name);
    return reinterpret_cast<Type*>(symbol);
}

class Ucx : public Api {
  protected:
    // By this version's own name for it; "host" is a miss, and "refused" an error.
    static std::string type(Lookup* lookup, DevicePointer address, std::size_t size = 1) {
        MemoryInfo info{};
        const Status status = lookup(as_pointer(address), size, &info);
        if (status != kOk) return status == kNotFound ? "host" : "refused";
        return from_ucx<const char*>("ucs_memory_type_names")[info.type];
    }

    // What UCX does once it has asked the driver.
    static void learn(decltype(ucs_memtype_cache_update)* update, DevicePointer base,
                      std::size_t length, int type = kTypeCuda) {
        update(as_pointer(base), length, type, kUnknownDevice, kRegistrable);
    }

    // How many bytes of its answer a lookup writes.
    static std::size_t written(Lookup* lookup, DevicePointer address) {
        constexpr unsigned char kUntouched = 0xa5;
        alignas(MemoryInfo) std::array<unsigned char, 2 * sizeof(MemoryInfo)> bytes{};
        bytes.fill(kUntouched);
        EXPECT_EQ(lookup(as_pointer(address), 1, reinterpret_cast<MemoryInfo*>(bytes.data())), kOk);
        std::size_t length = bytes.size();
        while (length > 0 && bytes[length - 1] == kUntouched) --length;
        return length;
    }

    // Subscribes permanently, as a registration cache does.
    static Status listen_for_frees() {
        const Callback hear = [](int /*type*/, Event* event, void* /*arg*/) {
            freed.emplace_back(tools::as_address(event->address), event->size);
        };
        return ucm_set_event_handler(kEventFree, 1000, hear, nullptr);
    }

    // Whether UCX still asks its modules to hook their runtimes.
    static bool modules_install_hooks() {
        static bool asked = false;
        static Installer module{[](int events) {
                                    asked |= (events & kEventFree) != 0;
                                    return kOk;
                                },
                                [](Handler* /*handler*/) {},
                                {}};
        Link* list = from_ucx<Link>("ucm_event_installer_list");
        module.link = {list->previous, list};
        list->previous = list->previous->next = &module.link;
        EXPECT_EQ(listen_for_frees(), kOk);
        return asked;
    }

    // UCX's own, which the adapter feeds, and the adapter's, which stand in front of them.
    Lookup* theirs = from_ucx<Lookup>("ucs_memtype_cache_lookup");
    Lookup* ours = ucs_memtype_cache_lookup;
    decltype(ucs_memtype_cache_update)* their_update =
        from_ucx<decltype(ucs_memtype_cache_update)>("ucs_memtype_cache_update");
    const DevicePointer host = tools::as_address(this);
    static inline std::vector<std::pair<DevicePointer, std::size_t>> freed;
};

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
    const tools::PoolProperties properties{.type = tools::kAllocationManaged};
    tools::Handle pool = nullptr;
    DevicePointer base = 0;
    cuda.cuMemPoolCreate(&pool, &properties);
    cuda.cuMemAllocFromPoolAsync(&base, 4096, pool, nullptr);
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
