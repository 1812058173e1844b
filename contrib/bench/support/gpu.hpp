// The CUDA runtime, real or simulated, and the allocations that the benchmarks make with it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>

#include "library.hpp"

namespace mlc::bench {

struct Buffer {
    char* base;
    std::size_t size;
};

// Allocation pairs take these in turn, so that no allocator or hook profits from one repeated size.
constexpr std::array<std::size_t, 4> kPairSizes = {4096, 300, 250'000, 20'000};

// Every process draws the same numbers, so all contenders face the same buffers and pointers.
class Random {
  public:
    explicit Random(std::uint64_t seed = std::mt19937_64::default_seed) : engine_(seed) {}

    std::size_t below(std::size_t limit) { return engine_() % limit; }

    // From 256 bytes up, spread evenly over the octaves and within each.
    std::size_t size_within(std::size_t octaves) {
        const std::size_t octave = std::size_t{256} << below(octaves);
        return octave + below(octave);
    }

    std::size_t small_size() { return size_within(6); }  // up to 16 KiB

  private:
    std::mt19937_64 engine_;
};

// Constructing it creates the context. A CUDA call that fails ends the program.
class Gpu {
  public:
    Gpu();

    Buffer allocate(std::size_t size) const;
    void free(void* base) const;

    // On a stream of its own.
    void* allocate_async(std::size_t size) const;
    void free_async(void* base) const;

  private:
    Library runtime_{"libcudart.so.13"};
    int (*malloc_)(void**, std::size_t) = runtime_.find<int(void**, std::size_t)>("cudaMalloc");
    int (*free_)(void*) = runtime_.find<int(void*)>("cudaFree");
    int (*malloc_async_)(void**, std::size_t,
                         void*) = runtime_.find<int(void**, std::size_t, void*)>("cudaMallocAsync");
    int (*free_async_)(void*, void*) = runtime_.find<int(void*, void*)>("cudaFreeAsync");
    void* stream_ = nullptr;
};

// Whether memlocus has patched the driver's entries in this process.
bool memlocus_is_attached();

// Attaches memlocus, and refuses to measure any mode but the default.
void attach_memlocus();

}  // namespace mlc::bench
