// Times cudaMallocAsync + cudaFreeAsync under one contender's hooks.
//
//     pairs unhooked|memlocus|stock
//     memlocus run -- pairs feeding
//
// For each count that it reads, it makes that many pairs and prints the nanoseconds per pair. The
// harness can thus have the contenders take turns on one core, and drift hits them all alike.
#include <chrono>
#include <iostream>
#include <string>

#include "support/gpu.hpp"
#include "support/ucx.hpp"

using namespace mlc::bench;  // NOLINT(google-build-using-namespace)

int main(int argc, char** argv) {
    require(argc == 2, "usage: pairs unhooked|memlocus|stock|feeding");
    const std::string contender = argv[1];
    constexpr std::size_t kSize = 4096;

    if (contender == "memlocus") attach_memlocus();
    const Gpu gpu;
    if (contender == "stock" || contender == "feeding") {
        const Ucx ucx;
        require(ucx.cached_type(gpu.allocate(kSize).base) != Ucx::kTypeHost, "nothing feeds UCX");
    }
    require(memlocus_is_attached() == (contender == "memlocus" || contender == "feeding"),
            "memlocus must be attached for its own contenders, and for no other");

    gpu.allocate_async(kSize);  // stays live, so that the pool keeps its memory
    for (int count = 0; std::cin >> count;) {
        const auto start = std::chrono::steady_clock::now();
        for (int pair = 0; pair < count; ++pair) {
            gpu.free_async(gpu.allocate_async(kPairSizes[pair % kPairSizes.size()]));
        }
        const std::chrono::duration<double, std::nano> elapsed =
            std::chrono::steady_clock::now() - start;
        std::cout << elapsed.count() / count << '\n' << std::flush;
    }
}
