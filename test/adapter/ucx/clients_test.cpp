// What other users of UCX's memtype cache and events get, which is what stock gives them.
#include <random>

#include "adapter/ucx/fixture.hpp"
#include "tools/check/way_families.hpp"

namespace mlc::test {
namespace {

class Dispatcher : public Ucx {
  protected:
    static void dispatch(int event_type, DevicePointer base, std::size_t length, int type) {
        Event event{as_pointer(base), length, type};
        from_ucx<void()>("ucm_event_enter")();
        from_ucx<void(int, Event*)>("ucm_event_dispatch")(event_type, &event);
        from_ucx<void()>("ucm_event_leave")();
    }

    static constexpr std::size_t kCell = 64;
    alignas(kCell) static inline std::array<char, 16 * kCell> memory{};
    const DevicePointer claimed = tools::as_address(memory.data());
};

class Client : public Dispatcher {
  protected:
    // Stock makes its cache in the first lookup, and ignores what it is told before.
    Client() { EXPECT_EQ(type(ours, host), "host"); }
};

// After 1.22, UCX makes its cache as it opens its CUDA module, before any lookup that we see.
class WithAnEarlyCache : public Dispatcher {
  protected:
    WithAnEarlyCache() { EXPECT_EQ(type(theirs, host), "host"); }
};
FIXTURE_NEEDS(WithAnEarlyCache, .modes = kBistro, .own_process = true);

TEST_F(WithAnEarlyCache, ItHoldsGpuMemoryAndWhatClientsSay) {
    dispatch(kEventAlloc, claimed, kCell, kTypeRocm);
    EXPECT_EQ(type(ours, claimed), "rocm");

    const DevicePointer base = allocate(kLarge);
    EXPECT_EQ(type(theirs, base), "unknown");  // so it is not empty, and UCX goes on asking
    learn(ucs_memtype_cache_update, base, kLarge);
    EXPECT_EQ(type(ours, base), "cuda");
    EXPECT_EQ(type(ours, host), "host");
}

using RemovingFirst = Client;
FIXTURE_NEEDS(RemovingFirst, .modes = kBistro, .own_process = true);

TEST_F(RemovingFirst, RemovalEndsAVerdictAndMakesNothingHostMemory) {
    ucs_memtype_cache_remove(as_pointer(host), 64);
    EXPECT_EQ(type(ours, host), "host");

    const DevicePointer base = allocate(4096);
    learn(ucs_memtype_cache_update, base, 4096);
    ASSERT_EQ(type(ours, base), "cuda");
    ucs_memtype_cache_remove(as_pointer(base), 4096);
    EXPECT_EQ(type(ours, base), "unknown");
    EXPECT_EQ(*from_ucx<void*>("ucs_memtype_cache_global_instance"), nullptr);
}

using DispatchingFirst = Client;
FIXTURE_NEEDS(DispatchingFirst, .modes = kBistro, .own_process = true);

TEST_F(DispatchingFirst, EventsTakeEffectInOrder) {
    dispatch(kEventAlloc, claimed, 3 * kCell, kTypeCuda);
    dispatch(kEventFree, claimed + kCell, 2 * kCell, kTypeCuda);
    dispatch(kEventAlloc, claimed + 2 * kCell, kCell, kTypeRocm);
    EXPECT_EQ(type(ours, claimed), "cuda");
    EXPECT_EQ(type(ours, claimed + kCell), "host");
    EXPECT_EQ(type(ours, claimed + 2 * kCell), "rocm");
}

using Updating = Client;
FIXTURE_NEEDS(Updating, .modes = kBistro, .own_process = true);

TEST_F(Updating, HostMemoryIsWhatItWasLastSaidToBe) {
    const std::array<std::string, 4> names{"host", "cuda", "cuda-managed", "rocm"};
    std::array<int, 16> expected{};
    std::mt19937 random(11);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat
    for (int step = 0; step < 300; ++step) {
        const std::size_t first = random() % expected.size();
        const std::size_t cells = 1 + random() % (expected.size() - first);
        const int said = static_cast<int>(random() % names.size());
        const DevicePointer base = claimed + first * kCell;
        if (step > 0 && random() % 2 == 0) {
            dispatch(said == kTypeHost ? kEventFree : kEventAlloc, base, cells * kCell, said);
        } else if (said == kTypeHost) {
            ucs_memtype_cache_remove(as_pointer(base), cells * kCell);
        } else {
            learn(ucs_memtype_cache_update, base, cells * kCell, said);
        }
        std::fill_n(&expected.at(first), cells, said);
        for (std::size_t cell = 0; cell < expected.size(); ++cell) {
            ASSERT_EQ(type(ours, claimed + cell * kCell), names.at(expected.at(cell))) << step;
        }
    }
}

TEST_F(Updating, WhatIsSaidOfGpuMemoryLastsUntilItIsFreed) {
    allocate(4096);  // keeps the block, so that the address comes back
    const DevicePointer base = allocate(4096);
    learn(ucs_memtype_cache_update, base, 4096);
    learn(ucs_memtype_cache_update, base, 4096, kTypeRocm);
    EXPECT_EQ(type(ours, base), "rocm");
    cuda.cuMemFree_v2(base);
    ASSERT_EQ(allocate(4096), base);
    EXPECT_EQ(type(ours, base), "unknown");

    ucs_memtype_cache_remove(as_pointer(base), 4096);
    EXPECT_EQ(type(ours, base), "unknown");
}

// A handler of its own, beside a memtype cache that is being fed the territory.
class Listening : public Ucx {
  protected:
    Listening() {
        const Callback hear = [](int type, Event* event, void* /*arg*/) {
            const char* name = from_ucx<const char*>("ucs_memory_type_names")[event->type];
            heard.push_back(line(type == kEventAlloc ? "alloc" : "free", name,
                                 tools::as_address(event->address), event->size));
        };
        static const Status status = ucm_set_event_handler(kMemoryTypeEvents, 0, hear, nullptr);
        EXPECT_EQ(status, kOk);
        EXPECT_EQ(type(theirs, host), "host");
        heard.clear();
    }

    static std::string line(const std::string& event, const std::string& type, DevicePointer base,
                            std::size_t length) {
        return event + " " + type + " " + std::to_string(base) + "+" + std::to_string(length);
    }

    static inline std::vector<std::string> heard;
};
FIXTURE_NEEDS(Listening, .modes = kBistro, .own_process = true);

TEST_F(Listening, AVariableIsOneEvent) {
    const tools::Buffer variable = tools::load_device_variable(cuda);
    const std::vector<std::string> events = heard;
    const bool has_flags = written(theirs, variable.base) > offsetof(MemoryInfo, flags);
    EXPECT_EQ(events, std::vector{line("alloc", has_flags ? "cuda-managed" : "unknown",
                                       variable.base, variable.length)});
}

TEST_F(Listening, ABufferIsOneEventAtEachEndAndNoTerritory) {
    const DevicePointer base = allocate(kLarge);
    EXPECT_EQ(type(theirs, base), "unknown");
    cuda.cuMemFree_v2(base);
    DevicePointer reserved = 0;
    cuda.cuMemAddressReserve(&reserved, kLarge, 0, 0, 0);
    cuda.cuMemAddressFree(reserved, kLarge);
    EXPECT_EQ(heard, (std::vector{line("alloc", "unknown", base, kLarge),
                                  line("free", "cuda", base, kLarge)}));
}

}  // namespace
}  // namespace mlc::test
