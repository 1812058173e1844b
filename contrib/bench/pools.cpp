// Compares the slab pool with CUDA's allocators, and prints one JSON object.
//
//     pools unhooked|memlocus BURSTS TRACES STEPS
//
// It gives each allocator's nanoseconds per allocation and free. With TRACES above zero it also
// gives each trace's peaks in MiB, and the cost of large numbers of blocks and pools.
#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <map>
#include <memlocus.hpp>
#include <string>
#include <vector>

#include "support/gpu.hpp"

#ifdef HAVE_CUB
#include <cub/util_allocator.cuh>
#endif

namespace mlc::bench {
namespace {

using Figures = std::map<std::string, double>;

constexpr std::size_t kPairsPerBurst = 1000;
constexpr std::size_t kTraceOctaves = 18;  // up to 64 MiB
constexpr int kStepsPerGoal = 2000;
constexpr double kMebibyte = 1 << 20;

// Each allocator returns 0 on success.
struct Slab {
    int allocate(void** block, std::size_t size) const {
        return mlc_pool_alloc(pool.handle(), size, stream, block);
    }
    int free(void* block) const { return mlc_pool_free(block, stream); }

    cudaStream_t stream;
    memlocus::Pool pool{};
};

struct Async {
    int allocate(void** block, std::size_t size) const {
        return cudaMallocAsync(block, size, stream);
    }
    int free(void* block) const { return cudaFreeAsync(block, stream); }

    cudaStream_t stream;
};

// Gives cudaMallocAsync a fresh pool, which keeps its memory as the slab pool does.
class CudaPool {
  public:
    CudaPool() {
        cudaMemPoolProps properties{};
        properties.allocType = cudaMemAllocationTypePinned;
        properties.location.type = cudaMemLocationTypeDevice;
        std::uint64_t all = UINT64_MAX;
        require(cudaMemPoolCreate(&pool_, &properties) == cudaSuccess &&
                    cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &all) == 0 &&
                    cudaDeviceSetMemPool(0, pool_) == cudaSuccess,
                "cannot make a CUDA pool");
    }
    CudaPool(const CudaPool&) = delete;
    ~CudaPool() {
        cudaDeviceSynchronize();
        cudaMemPoolDestroy(pool_);
    }

    double mebibytes(cudaMemPoolAttr attribute) const {
        std::uint64_t bytes = 0;
        require(cudaMemPoolGetAttribute(pool_, attribute, &bytes) == 0, "cudaMemPoolGetAttribute");
        return static_cast<double>(bytes) / kMebibyte;
    }

  private:
    cudaMemPool_t pool_ = nullptr;
};

#ifdef HAVE_CUB
struct Cub {
    int allocate(void** block, std::size_t size) {
        return cache.DeviceAllocate(block, size, stream);
    }
    int free(void* block) { return cache.DeviceFree(block); }

    cudaStream_t stream;
    cub::CachingDeviceAllocator cache{};
};
#endif

template <class Step>
double nanoseconds_each(std::size_t count, const Step& step) {
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t i = 0; i < count; ++i) require(step(i), "a call to an allocator failed");
    const std::chrono::duration<double, std::nano> elapsed =
        std::chrono::steady_clock::now() - start;
    return elapsed.count() / static_cast<double>(count);
}

template <class Allocator>
double time_burst(Allocator& allocator) {
    return nanoseconds_each(kPairsPerBurst, [&](std::size_t pair) {
        void* block = nullptr;
        return allocator.allocate(&block, kPairSizes[pair % kPairSizes.size()]) == 0 &&
               allocator.free(block) == 0;
    });
}

void time_pairs(cudaStream_t stream, int bursts, const std::string& prefix, Figures& figures) {
    const CudaPool pool;
    Slab slab{stream};
    Async async{stream};
    std::map<std::string, std::function<double()>> contenders = {
        {"slab", [&] { return time_burst(slab); }}, {"async", [&] { return time_burst(async); }}};
#ifdef HAVE_CUB
    Cub cub{stream};
    contenders["cub"] = [&] { return time_burst(cub); };
#endif

    std::map<std::string, std::vector<double>> times;
    for (int round = 0; round < bursts; ++round) {
        for (const auto& [name, burst] : contenders) {
            times[name].push_back(burst());
            require(cudaStreamSynchronize(stream) == cudaSuccess, "cudaStreamSynchronize");
        }
    }
    for (auto& [name, each] : times) {
        std::sort(each.begin(), each.end());
        figures[prefix + name] = each[each.size() / 2];
    }
}

double time_fill(const std::vector<cudaStream_t>& streams, std::size_t count) {
    constexpr std::size_t kSize = 62'000;  // leaves a remainder in each slab
    const memlocus::Pool pool{};
    std::vector<void*> blocks(count);
    const double each = nanoseconds_each(count, [&](std::size_t i) {
        return mlc_pool_alloc(pool.handle(), kSize, streams[i % streams.size()], &blocks[i]) == 0;
    });
    for (void* block : blocks) require(mlc_pool_free(block, streams[0]) == 0, "a free failed");
    return each;
}

// Each pool has a block out.
double time_destruction(std::size_t count) {
    std::vector<mlc_pool_t> pools(count);
    std::vector<void*> blocks(count);
    for (std::size_t i = 0; i < count; ++i) {
        require(mlc_pool_create(nullptr, &pools[i]) == 0 &&
                    mlc_pool_alloc(pools[i], 1, nullptr, &blocks[i]) == 0,
                "cannot make a pool");
    }
    const double each =
        nanoseconds_each(count, [&](std::size_t i) { return mlc_pool_destroy(pools[i]) == 0; });
    for (void* block : blocks) require(mlc_pool_free(block, nullptr) == 0, "a free failed");
    return each;
}

void time_scaling(cudaStream_t stream, std::size_t steps, Figures& figures) {
    cudaStream_t second = nullptr;
    require(cudaStreamCreate(&second) == cudaSuccess, "cudaStreamCreate");
    figures["fill/plain"] = time_fill({stream}, 5 * steps);
    figures["fill/hard"] = time_fill({stream, second}, 5 * steps);
    figures["destroy/plain"] = time_destruction(steps / 50);
    figures["destroy/hard"] = time_destruction(steps / 5);
}

// The number of live blocks drifts towards a goal that keeps changing, so that the pool must fit
// new sizes among the survivors of earlier phases.
template <class Allocator>
void replay(const Allocator& allocator, Random random, int steps) {
    std::vector<void*> live;
    const auto free_one = [&] {
        std::swap(live[random.below(live.size())], live.back());
        require(allocator.free(live.back()) == 0, "a free failed");
        live.pop_back();
    };
    std::size_t goal = 0;
    for (int step = 0; step < steps; ++step) {
        if (step % kStepsPerGoal == 0) goal = 50 + random.below(451);
        if (!live.empty() && random.below(4) < (live.size() < goal ? 1U : 3U)) {
            free_one();
        } else {
            const std::size_t size = random.size_within(kTraceOctaves);
            require(allocator.allocate(&live.emplace_back(), size) == 0, "an allocation failed");
        }
    }
    while (!live.empty()) free_one();
}

void trace_peaks(cudaStream_t stream, int seed, int steps, Figures& figures) {
    const std::string trace = std::to_string(seed);
    const Slab slab{stream};
    replay(slab, Random(seed), steps);
    figures[trace + "/slab"] = static_cast<double>(slab.pool.info().reserved_peak) / kMebibyte;

    const CudaPool pool;
    replay(Async{stream}, Random(seed), steps);
    figures[trace + "/cuda"] = pool.mebibytes(cudaMemPoolAttrReservedMemHigh);
    figures[trace + "/used"] = pool.mebibytes(cudaMemPoolAttrUsedMemHigh);
}

}  // namespace
}  // namespace mlc::bench

int main(int argc, char** argv) try {
    using namespace mlc::bench;  // NOLINT(google-build-using-namespace)
    require(argc == 5, "usage: pools unhooked|memlocus BURSTS TRACES STEPS");
    if (std::string(argv[1]) == "memlocus") attach_memlocus();
    cudaStream_t stream = nullptr;
    require(cudaStreamCreate(&stream) == cudaSuccess, "CUDA did not start");

    Figures figures;
    time_pairs(stream, std::stoi(argv[2]), "", figures);
    time_pairs(cudaStreamPerThread, std::stoi(argv[2]), "per-thread/", figures);
    if (std::stoi(argv[3]) > 0) time_scaling(stream, std::stoul(argv[4]), figures);
    for (int seed = 1; seed <= std::stoi(argv[3]); ++seed) {
        trace_peaks(stream, seed, std::stoi(argv[4]), figures);
    }

    char separator = '{';
    for (const auto& [name, value] : figures) {
        std::cout << std::exchange(separator, ',') << '"' << name << "\":" << value;
    }
    std::cout << "}\n";
} catch (const std::exception& error) {
    mlc::bench::require(false, error.what());
}
