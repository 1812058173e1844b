// Times one contender's lookups of random interior pointers.
//
//     lookups [--benchmark_OPTION...] memlocus|ucx|driver LIVE...
//
// Each contender gets a process to itself, so that only its own hooks are installed. LIVE is a
// rising list of how many device allocations exist. Benchmarks are named
// CALL/POINTERS/LIVE/quiet|churn, and their `ns` counter is the time per call on each thread.
#include <benchmark/benchmark.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "memlocus.h"
#include "support/gpu.hpp"
#include "support/ucx.hpp"

namespace mlc::bench {
namespace {

constexpr std::size_t kMessageSize = 8;
constexpr std::size_t kBatch = 4096;              // calls between two readings of the clock
constexpr std::size_t kFewestPointers = 1 << 16;  // too many for a branch predictor to learn

enum Source { kDevice, kHeap, kMmap };
constexpr std::array kSourceNames = {"device", "heap", "mmap"};

// The live buffers, and shuffled pointers into them.
class Population {
  public:
    std::function<void(Buffer)> first_use = [](Buffer) {};

    const Gpu& gpu() const { return gpu_; }
    std::span<const void* const> pointers(Source source) const { return pointers_[source]; }

    // Host buffers are added at each step too, so that they lie among the driver's mappings.
    void grow_to(std::size_t live) {
        if (buffers_[kDevice].size() >= live) return;
        while (buffers_[kDevice].size() < live) {
            first_use(buffers_[kDevice].emplace_back(gpu_.allocate(random_.small_size())));
        }
        for (int count = 0; count < 256; ++count) add_host_buffers();
        for (Source source : {kDevice, kHeap, kMmap}) draw_pointers(source, live);
    }

  private:
    void add_host_buffers() {
        std::vector<char>& heap = heap_.emplace_back(random_.small_size());
        buffers_[kHeap].push_back({heap.data(), heap.size()});

        const std::size_t size = 64 * random_.small_size();
        void* base = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        require(base != MAP_FAILED, "mmap");
        buffers_[kMmap].push_back({static_cast<char*>(base), size});
    }

    void draw_pointers(Source source, std::size_t live) {
        pointers_[source].resize(std::bit_ceil(std::max(live, kFewestPointers)));
        for (const void*& pointer : pointers_[source]) {
            const Buffer buffer = buffers_[source][random_.below(buffers_[source].size())];
            pointer = buffer.base + random_.below(buffer.size - kMessageSize);
        }
    }

    Gpu gpu_;
    Random random_;
    std::vector<std::vector<char>> heap_;
    std::array<std::vector<Buffer>, kSourceNames.size()> buffers_;
    std::array<std::vector<const void*>, kSourceNames.size()> pointers_;
};

void churn(const std::stop_token& stop, const Gpu& gpu) {
    Random random;
    while (!stop.stop_requested()) gpu.free(gpu.allocate(random.small_size()).base);
}

// Keeps a thread on the nth of the process's processors, for as long as it lives. Left alone, new
// threads can share one for longer than a measurement takes.
class Pin {
  public:
    explicit Pin(int nth) {
        require(sched_getaffinity(0, sizeof allowed_, &allowed_) == 0, "sched_getaffinity");
        nth %= CPU_COUNT(&allowed_);
        int processor = 0;
        while (!CPU_ISSET(processor, &allowed_) || nth-- > 0) ++processor;
        cpu_set_t only{};
        CPU_SET(processor, &only);
        require(sched_setaffinity(0, sizeof only, &only) == 0, "sched_setaffinity");
    }
    Pin(const Pin&) = delete;
    ~Pin() { sched_setaffinity(0, sizeof allowed_, &allowed_); }

  private:
    cpu_set_t allowed_{};
};

struct Scenario {
    Source source;
    std::size_t live;
    bool churning;
};

// Counts the pointers that `is_device` takes for device memory, so every timed answer is checked.
template <typename Call>
[[gnu::noinline]] std::size_t count_device(std::span<const void* const> batch, Call is_device) {
    std::size_t count = 0;
    for (const void* pointer : batch) count += is_device(pointer) ? 1 : 0;
    return count;
}

template <typename Call>
void measure(benchmark::State& state, Population& population, Scenario scenario, Call is_device,
             bool answers) {
    // The other threads wait for this one at the start of their loop.
    std::optional<std::jthread> churner;
    if (state.thread_index() == 0) {
        population.grow_to(scenario.live);
        if (scenario.churning) churner.emplace(churn, std::cref(population.gpu()));
    }

    const Pin pin(state.thread_index());
    const std::size_t expected = answers && scenario.source == kDevice ? kBatch : 0;
    std::chrono::duration<double, std::nano> elapsed{};
    std::size_t next = kBatch * state.thread_index();
    while (state.KeepRunningBatch(kBatch)) {
        const auto pointers = population.pointers(scenario.source);
        const auto batch = pointers.subspan(next % pointers.size(), kBatch);
        const auto start = std::chrono::steady_clock::now();
        const std::size_t found = count_device(batch, is_device);
        elapsed += std::chrono::steady_clock::now() - start;
        require(found == expected, "a lookup gave a wrong answer");
        next += kBatch;
    }
    state.counters["ns"] = {elapsed.count() / static_cast<double>(state.iterations()),
                            benchmark::Counter::kAvgThreads};
}

// Registers calls for one size of the population. All but mlc_is_host, which is there
// to be inlined, are made through function pointers.
struct Stage {
    Population& population;
    std::size_t live;

    template <typename Call>
    void add(const std::string& call, Call is_device, bool answers = true) const {
        for (bool churning : {false, true}) {
            for (Source source : {kDevice, kHeap, kMmap}) {
                const std::string name = call + '/' + kSourceNames[source] + '/' +
                                         std::to_string(live) + (churning ? "/churn" : "/quiet");
                const Scenario scenario{source, live, churning};
                auto run = [=, &target = population](benchmark::State& state) {
                    measure(state, target, scenario, is_device, answers);
                };
                benchmark::RegisterBenchmark(name.c_str(), run)->ThreadRange(1, 16)->UseRealTime();
            }
        }
    }
};

void add_memlocus(const Stage& stage) {
    const Library library("libmemlocus.so.0");
    auto* kind = library.find<decltype(mlc_kind)>("mlc_kind");
    auto* query = library.find<decltype(mlc_query)>("mlc_query");
    auto* empty = Library("libempty.so").find<int(const void*)>("empty_call");

    stage.add("mlc_kind", [kind](const void* pointer) { return kind(pointer) == MLC_KIND_DEVICE; });
    stage.add("mlc_is_host",
              [](const void* pointer) { return mlc_is_host(pointer, kMessageSize) == 0; });
    stage.add("mlc_query", [query](const void* pointer) {
        mlc_info_t info;
        info.struct_size = sizeof info;
        return query(pointer, kMessageSize, &info) == MLC_OK && info.kind == MLC_KIND_DEVICE;
    });
    const auto call_empty = [empty](const void* pointer) { return empty(pointer) != 0; };
    stage.add("empty", call_empty, /*answers=*/false);
}

void add_ucx(const Stage& stage, const Ucx& ucx) {
    stage.add("ucx", [lookup = ucx.lookup()](const void* pointer) {
        Ucx::MemoryInfo info;
        return lookup(pointer, kMessageSize, &info) == 0 && info.type == Ucx::kTypeCuda;
    });
}

// Asks for the least that tells the kinds apart: the memory type, and whether it is managed.
void add_driver(const Stage& stage) {
    using Get = int(unsigned count, const int* attributes, void** values, const void* pointer);
    auto* get = Library("libcuda.so.1").find<Get>("cuPointerGetAttributes");
    stage.add("driver", [get](const void* pointer) {
        static constexpr int kAttributes[] = {2, 8};
        constexpr unsigned kTypeDevice = 2;
        unsigned type = 0;
        unsigned managed = 0;
        void* values[] = {&type, &managed};
        return get(2, kAttributes, values, pointer) == 0 && type == kTypeDevice && managed == 0;
    });
}

void run(const std::string& contender, std::span<char*> live_counts) {
    if (contender == "memlocus") attach_memlocus();
    Population population;
    std::optional<Ucx> ucx;
    if (contender == "ucx") {
        ucx.emplace();
        require(!memlocus_is_attached(), "memlocus is attached, so this is not stock UCX");
        population.first_use = [&ucx](Buffer buffer) { ucx->resolve(buffer); };
    }
    for (const char* live : live_counts) {
        const Stage stage{population, std::stoul(live)};
        if (contender == "memlocus") add_memlocus(stage);
        if (contender == "driver") add_driver(stage);
        if (ucx) add_ucx(stage, *ucx);
    }
    benchmark::RunSpecifiedBenchmarks();
}

}  // namespace
}  // namespace mlc::bench

int main(int argc, char** argv) {
    benchmark::Initialize(&argc, argv);
    mlc::bench::require(argc > 2, "usage: lookups memlocus|ucx|driver LIVE...");
    mlc::bench::run(argv[1], {argv + 2, argv + argc});
}
