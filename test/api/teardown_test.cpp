// Calls that end a context, a module or a pool: what they cost, and on which thread their events
// run.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "api/fixture.hpp"

namespace mlc::test {
namespace {

constexpr char kQuery[] = "cuPointerGetAttributes";
constexpr char kRelease[] = "cuDevicePrimaryCtxRelease_v2";
constexpr std::size_t kLarge = std::size_t{64} << 20;  // has a mapping to itself
constexpr char kProgram[] = R"(.version 6.3
.target sm_50
.address_size 64
.visible .global .align 8 .b8 variable[1000];
)";

class TeardownSim : public Api {
  protected:
    ~TeardownSim() override {
        cuda.cuCtxSetCurrent(primary);
        for (const DevicePointer base : unrelated_) cuda.cuMemFree_v2(base);
    }

    // Recorded buffers of every sort that a teardown of something else must leave alone.
    void add_unrelated_buffers() {
        for (int i = 0; i < 200; ++i) {
            unrelated_.push_back(allocate(1000));
            unrelated_.push_back(allocate_async(1000));
            kind(unrelated_.back());
        }
    }

    static std::uint64_t queries_during(const std::function<void()>& work) {
        const std::uint64_t before = SIM(calls)(kQuery);
        work();
        return SIM(calls)(kQuery) - before;
    }

    // Makes GPU 1's primary context, with one reference, and runs `work` in it.
    void on_second_gpu(const std::function<void()>& work) const {
        tools::Context second = nullptr;
        cuda.cuDevicePrimaryCtxRetain(&second, 1);
        cuda.cuCtxSetCurrent(second);
        work();
        cuda.cuCtxSetCurrent(primary);
    }

    void on_another_thread(const std::function<void()>& work) const {
        std::jthread([&] {
            cuda.cuCtxSetCurrent(primary);
            work();
        });
    }

    // Retains and releases GPU 0's context, which stays alive, and runs `meanwhile` in the release.
    void during_a_release(std::function<void()> meanwhile) const {
        tools::Context again = nullptr;
        cuda.cuDevicePrimaryCtxRetain(&again, 0);
        SIM(after)(kRelease, call<decltype(meanwhile)>, &meanwhile);
        cuda.cuDevicePrimaryCtxRelease_v2(0);
    }

    // What a child that is forked now, by another thread, takes `address` for.
    int kind_in_a_child(DevicePointer address) const {
        int status = 0;
        on_another_thread([&] {
            const pid_t child = fork();
            if (child == 0) _exit(kind(address));
            waitpid(child, &status, 0);
        });
        return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    }

  private:
    std::vector<DevicePointer> unrelated_;
};
FIXTURE_NEEDS(TeardownSim, .modes = kBistro, .own_process = true);

TEST_F(TeardownSim, UnloadingAModuleAsksAboutNoOtherModulesVariable) {
    tools::Handle modules[2]{};
    DevicePointer variables[2]{};
    for (const int i : {0, 1}) {
        cuda.cuModuleLoadData(&modules[i], kProgram);
        cuda.cuModuleGetGlobal_v2(&variables[i], nullptr, modules[i], "variable");
    }
    const Listener listener;
    EXPECT_EQ(queries_during([&] { cuda.cuModuleUnload(modules[0]); }), 0U);
    EXPECT_EQ(listener.story(variables[0]), "F");
    EXPECT_EQ(listener.story(variables[1]), "");
    cuda.cuModuleUnload(modules[1]);
}

TEST_F(TeardownSim, DestroyingAPoolAsksOnlyAboutItsOldestBlock) {
    add_unrelated_buffers();
    const tools::PoolProperties properties;
    tools::Handle pool = nullptr;
    cuda.cuMemPoolCreate(&pool, &properties);
    std::vector<DevicePointer> blocks(10);
    for (DevicePointer& block : blocks) {
        cuda.cuMemAllocFromPoolAsync(&block, 1000, pool, nullptr);
        kind(block);
    }
    EXPECT_EQ(queries_during([&] { cuda.cuMemPoolDestroy(pool); }), 1U);
    for (const DevicePointer block : blocks) {
        EXPECT_EQ(queries_during([&] { EXPECT_EQ(kind(block), MLC_KIND_DEVICE); }), 0U);
        cuda.cuMemFreeAsync(block, nullptr);
    }
}

TEST_F(TeardownSim, EndingAContextAsksAboutOneBufferOfEachOtherSort) {
    add_unrelated_buffers();
    tools::Context context = nullptr;
    cuda.cuCtxCreate_v2(&context, 0, 0);
    EXPECT_EQ(queries_during([&] { cuda.cuCtxDestroy_v2(context); }), 2U);
    on_second_gpu([] {});
    EXPECT_EQ(queries_during([&] { cuda.cuDevicePrimaryCtxRelease_v2(1); }), 2U);
}

TEST_F(TeardownSim, AnotherThreadsUnmappingDoesNotMakeAReleaseAskAnything) {
    add_unrelated_buffers();
    const DevicePointer large = allocate(kLarge);
    const auto free_elsewhere = [&] { on_another_thread([&] { cuda.cuMemFree_v2(large); }); };
    EXPECT_EQ(queries_during([&] { during_a_release(free_elsewhere); }), 0U);
}

TEST_F(TeardownSim, LookupsStayCachedDuringAReleaseThatIsNotTheLast) {
    const DevicePointer base = allocate(1000);
    mlc_region_t region{};
    ASSERT_EQ(mlc_register(as_pointer(base), 1000, nullptr, &region), MLC_OK);
    const auto look = [&] { EXPECT_EQ(query(base).info.region.value, region.value); };
    during_a_release([&] { EXPECT_EQ(queries_during(look), 0U); });
    mlc_deregister(region);
    cuda.cuMemFree_v2(base);
}

TEST_F(TeardownSim, AChildForkedDuringAReleaseKeepsWhatWasCached) {
    const DevicePointer base = allocate(1000);
    during_a_release([&] { EXPECT_EQ(kind_in_a_child(base), MLC_KIND_DEVICE); });

    DevicePointer ended = 0;
    on_second_gpu([&] { ended = allocate(kLarge); });
    auto fork_meanwhile = [&] {
        EXPECT_EQ(kind_in_a_child(base), MLC_KIND_DEVICE);
        EXPECT_NE(kind_in_a_child(ended), MLC_KIND_DEVICE);
    };
    SIM(after)(kRelease, call<decltype(fork_meanwhile)>, &fork_meanwhile);
    cuda.cuDevicePrimaryCtxRelease_v2(1);
    cuda.cuMemFree_v2(base);
}

TEST_F(TeardownSim, EveryRegistrationEndsWithTheLastRelease) {
    alignas(4096) static char memory[3][4096];
    on_second_gpu([&] {
        for (char* page : memory) cuda.cuMemHostRegister_v2(page, 4096, 0);
    });
    const Listener listener;
    cuda.cuDevicePrimaryCtxRelease_v2(1);
    for (const char* page : memory) {
        EXPECT_EQ(listener.story(tools::as_address(page)), "l");
        EXPECT_EQ(mlc_kind(page), MLC_KIND_HOST);
    }
}

// The other thread stands for a transport that allocates under the lock that its handlers take.
TEST_F(TeardownSim, LateFreesAndRegionEndsRunOnTheReleasingThread) {
    DevicePointer ended = 0;
    on_second_gpu([&] { ended = allocate(kLarge); });
    mlc_region_t region{};
    ASSERT_EQ(mlc_register(as_pointer(ended), 1000, nullptr, &region), MLC_OK);

    const std::thread::id releasing = std::this_thread::get_id();
    const Listener listener(
        {.events = MLC_EVENT_FREE | MLC_EVENT_REGION_END, .react = [&](const mlc_event_t& event) {
             if (event.base != as_pointer(ended)) return;
             EXPECT_EQ(std::this_thread::get_id(), releasing);
         }});
    const DevicePointer neighbour = allocate(1000);  // so that no small buffer needs a new mapping
    auto work_elsewhere = [&] { on_another_thread([&] { cuda.cuMemFree_v2(allocate(1000)); }); };
    SIM(after)(kRelease, call<decltype(work_elsewhere)>, &work_elsewhere);
    cuda.cuDevicePrimaryCtxRelease_v2(1);

    EXPECT_EQ(listener.story(ended), "l");
    EXPECT_EQ(listener.heard().back().type, MLC_EVENT_REGION_END);
    mlc_deregister(region);
    cuda.cuMemFree_v2(neighbour);
}

TEST_F(TeardownSim, AnAllocationAtAReleasedAddressDoesNotDeadlockWithTheHandler) {
    DevicePointer ended = 0;
    on_second_gpu([&] { ended = allocate(kLarge); });
    const std::uint64_t ended_id = query(ended).info.id;

    std::timed_mutex mutex;
    const Listener listener({.events = MLC_EVENT_FREE, .react = [&](const mlc_event_t& event) {
                                 if (event.info->id != ended_id) return;
                                 // By the system's clock: ThreadSanitizer misses the other wait.
                                 const std::unique_lock lock(
                                     mutex,
                                     std::chrono::system_clock::now() + std::chrono::seconds(10));
                                 EXPECT_TRUE(lock.owns_lock());
                             }});
    std::vector<DevicePointer> made;
    const auto has_reused = [&] {
        return !made.empty() && made.back() < ended + kLarge && ended < made.back() + kLarge;
    };
    auto allocate_elsewhere = [&] {
        on_another_thread([&] {
            const std::lock_guard lock(mutex);
            while (!has_reused() && made.size() < 100) made.push_back(allocate(kLarge));
        });
    };
    SIM(after)(kRelease, call<decltype(allocate_elsewhere)>, &allocate_elsewhere);
    cuda.cuDevicePrimaryCtxRelease_v2(1);

    ASSERT_TRUE(has_reused());
    EXPECT_EQ(listener.story(ended), "l");
    EXPECT_EQ(queries_during([&] { EXPECT_EQ(query(made.back()).info.device, 0); }), 0U);
    for (const DevicePointer base : made) cuda.cuMemFree_v2(base);
}

}  // namespace
}  // namespace mlc::test
