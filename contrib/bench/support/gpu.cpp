#include "gpu.hpp"

#include "memlocus.h"

namespace mlc::bench {

Gpu::Gpu() {
    require(runtime_.find<int(void**)>("cudaStreamCreate")(&stream_) == 0, "CUDA did not start");
}

Buffer Gpu::allocate(std::size_t size) const {
    void* base = nullptr;
    require(malloc_(&base, size) == 0, "cudaMalloc");
    return {static_cast<char*>(base), size};
}

void Gpu::free(void* base) const { require(free_(base) == 0, "cudaFree"); }

void* Gpu::allocate_async(std::size_t size) const {
    void* base = nullptr;
    require(malloc_async_(&base, size, stream_) == 0, "cudaMallocAsync");
    return base;
}

void Gpu::free_async(void* base) const {
    require(free_async_(base, stream_) == 0, "cudaFreeAsync");
}

bool memlocus_is_attached() {
    mlc_state_t state{.struct_size = sizeof state};
    return mlc_state_get(&state) == MLC_OK && (state.hooks & MLC_HOOKS_BISTRO) != 0;
}

void attach_memlocus() {
    require(mlc_init() == MLC_OK && memlocus_is_attached(), "memlocus did not patch the driver");
}

}  // namespace mlc::bench
