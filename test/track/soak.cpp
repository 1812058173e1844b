// Threads allocate, free, look up, register, subscribe and tear down at random, on any driver.
// Fails on any wrong answer, and if memory is still growing in the second half of the run.
#include <dlfcn.h>
#include <unistd.h>

#include <charconv>
#include <chrono>
#include <fstream>
#include <optional>
#include <string_view>
#include <thread>

#include "cache/arena.hpp"
#include "track/worker.hpp"

namespace mlc::soak {
namespace {

using Clock = std::chrono::steady_clock;

struct Plan {
    std::uint64_t operations = 1'000'000;
    std::uint64_t seconds = 0;  // if set, it takes the place of operations
    std::uint64_t threads = 4;
};

std::optional<Plan> parse(std::span<char*> words) {
    Plan plan;
    for (; words.size() >= 2; words = words.subspan(2)) {
        const std::string_view name = words[0];
        const std::string_view text = words[1];
        std::uint64_t* value = name == "--operations" ? &plan.operations
                               : name == "--seconds"  ? &plan.seconds
                               : name == "--threads"  ? &plan.threads
                                                      : nullptr;
        if (value == nullptr) return std::nullopt;
        const auto [end, error] = std::from_chars(text.begin(), text.end(), *value);
        if (error != std::errc() || end != text.end() || *value == 0) return std::nullopt;
    }
    if (!words.empty() || plan.threads > MLC_MAX_SUBSCRIPTIONS) return std::nullopt;
    return plan;
}

struct Footprint {
    std::size_t arena_kib = 0;
    std::size_t resident_kib = 0;

    static Footprint now() {
        std::size_t pages = 0;
        std::ifstream("/proc/self/statm") >> pages >> pages;
        const Lock lock(state_lock);
        return {arena::bytes_taken() / 1024, pages * getpagesize() / 1024};
    }
};

// The arena is a high-water mark, so it creeps. The resident size also covers what we map outside
// the arena, but says nothing of us beside a real driver or a sanitizer.
bool is_flat(Footprint middle, Footprint end) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    const bool resident_is_ours = false;
#else
    const bool resident_is_ours = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "mlc_sim_calls");
#endif
    return end.arena_kib <= middle.arena_kib + middle.arena_kib / 10 + 128 &&
           (!resident_is_ours || end.resident_kib <= middle.resident_kib + 8192);
}

void work(const std::stop_token& stop, World& world, tools::Context context, std::size_t index,
          std::atomic<std::uint64_t>& operations) {
    constexpr unsigned kBatch = 256;
    world.cuda.cuCtxSetCurrent(context);
    Worker worker(world, index);
    if (index == 0) worker.warm_up();
    while (!stop.stop_requested()) {
        for (unsigned i = 0; i < kBatch; ++i) worker.operate();
        operations.fetch_add(kBatch, std::memory_order_relaxed);
    }
    worker.clean_up();
}

bool run(const Plan& plan) {
    mlc_init();
    World world(plan.threads);
    tools::Context context = nullptr;
    world.cuda.cuInit(0);
    world.cuda.cuDevicePrimaryCtxRetain(&context, 0);
    mlc_state_t before{.struct_size = sizeof before};
    mlc_state_get(&before);
    world.sees_every_call = (before.hooks & MLC_HOOKS_BISTRO) != 0;

    std::atomic<std::uint64_t> operations{0};
    std::vector<std::jthread> threads;
    for (std::size_t index = 0; index < plan.threads; ++index) {
        threads.emplace_back(work, std::ref(world), context, index, std::ref(operations));
    }

    const Clock::time_point start = Clock::now();
    const auto elapsed = [&] {
        return std::chrono::duration<double>(Clock::now() - start).count();
    };
    const auto progress = [&] {
        return plan.seconds != 0 ? elapsed() / plan.seconds : 1.0 * operations / plan.operations;
    };
    std::vector<Footprint> tenths;
    std::printf(" seconds   operations  wrong  arena KiB  resident KiB\n");
    while (tenths.size() < 10) {
        while (progress() < (tenths.size() + 1) / 10.0) {
            std::this_thread::sleep_for(std::chrono::milliseconds(2));
        }
        const Footprint now = tenths.emplace_back(Footprint::now());
        std::printf("%8.1f %12" PRIu64 " %6" PRIu64 " %10zu %13zu\n", elapsed(), operations.load(),
                    wrong_answers.load(), now.arena_kib, now.resident_kib);
    }
    for (std::jthread& thread : threads) thread.request_stop();
    threads.clear();

    mlc_state_t after{.struct_size = sizeof after};
    mlc_state_get(&after);
    expect(after.hooks == before.hooks, "the mode that the run began in", 0);
    const bool flat = is_flat(tenths[4], tenths[9]);
    std::printf("%" PRIu64 " operations on %" PRIu64 " threads in mode %s: %" PRIu64
                " wrong, memory %s\n",
                operations.load(), plan.threads, after.mode, wrong_answers.load(),
                flat ? "flat" : "GROWING");
    return wrong_answers == 0 && flat;
}

}  // namespace
}  // namespace mlc::soak

int main(int argc, char** argv) {
    const auto plan = mlc::soak::parse({argv + 1, argv + argc});
    if (!plan) {
        std::fputs("Usage: soak [--operations N | --seconds S] [--threads 1..64]\n", stderr);
        return 2;
    }
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    return mlc::soak::run(*plan) ? 0 : 1;
}
