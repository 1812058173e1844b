// Prints how many bytes the resident set has grown by: with LIVE device allocations, and again
// after each of ROUNDS rounds that replace as many at random.
//
//     footprint unhooked|memlocus LIVE ROUNDS
//
// Both contenders make the same calls, so the difference between them is what memlocus holds.
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "memlocus.h"
#include "support/gpu.hpp"

using namespace mlc::bench;  // NOLINT(google-build-using-namespace)

static long resident_bytes() {
    long mapped = 0;
    long resident = 0;
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    require(resident > 0, "/proc/self/statm gives no resident size");
    return resident * sysconf(_SC_PAGESIZE);
}

int main(int argc, char** argv) {
    require(argc == 4, "usage: footprint unhooked|memlocus LIVE ROUNDS");
    const bool hooked = std::string(argv[1]) == "memlocus";
    std::vector<void*> live(std::stoul(argv[2]));
    const int rounds = std::stoi(argv[3]);

    if (hooked) attach_memlocus();
    const Gpu gpu;
    Random random;
    // The query makes memlocus store whatever it would put off until a buffer is used.
    const auto allocate = [&] {
        const Buffer buffer = gpu.allocate(random.small_size());
        mlc_info_t info{.struct_size = sizeof info};
        require(!hooked || (mlc_query(buffer.base, buffer.size, &info) == MLC_OK &&
                            info.kind == MLC_KIND_DEVICE),
                "a lookup gave a wrong answer");
        return buffer.base;
    };

    const long before = resident_bytes();
    for (void*& base : live) base = allocate();
    std::cout << resident_bytes() - before << '\n';
    for (int round = 0; round < rounds; ++round) {
        for (std::size_t count = 0; count < live.size(); ++count) {
            void*& base = live[random.below(live.size())];
            gpu.free(base);
            base = allocate();
        }
        std::cout << resident_bytes() - before << '\n';
    }
}
