// nvcc builds this for a GPU. A C++ compiler builds it for the simulated driver.
#include <cuda_runtime.h>

#include <vector>

#include "stencil.h"

namespace {

EVERYWHERE uint32_t next_value(slab_t slab, const uint32_t* from, size_t cell) {
    if (!from) return initial_value(slab, cell);
    const size_t plane = plane_cells(slab);
    // The sum of the cells `distance` to either side, on an axis that wraps after `period`.
    const auto both = [=](size_t distance, size_t period) {
        const size_t start = cell & ~(period - 1);
        return from[start + ((cell + distance) & (period - 1))] +
               from[start + ((cell - distance) & (period - 1))];
    };
    return both(1, slab.side) + both(slab.side, plane) + from[cell - plane] + from[cell + plane] -
           5 * from[cell] + 1;
}

#ifdef __CUDACC__
__global__ void step(slab_t slab, const uint32_t* from, uint32_t* to) {
    const size_t cell = plane_cells(slab) + size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    to[cell] = next_value(slab, from, cell);
}
#endif

}  // namespace

#ifdef __CUDACC__

int launch_step(slab_t slab, const uint32_t* from, uint32_t* to) {
    constexpr unsigned kThreads = 256;
    step<<<plane_cells(slab) * slab.depth / kThreads, kThreads>>>(slab, from, to);
    return cudaGetLastError();
}

#else

// The simulated driver runs no kernels, so the host does their work on a copy.
int launch_step(slab_t slab, const uint32_t* from, uint32_t* to) {
    const size_t plane = plane_cells(slab);
    std::vector<uint32_t> before(plane * (slab.depth + 2)), after(plane * slab.depth);
    if (from) cudaMemcpy(before.data(), from, before.size() * sizeof *from, cudaMemcpyDefault);
    for (size_t cell = 0; cell < after.size(); ++cell) {
        after[cell] = next_value(slab, from ? before.data() : nullptr, plane + cell);
    }
    cudaMemcpy(to + plane, after.data(), after.size() * sizeof *to, cudaMemcpyDefault);
    return cudaGetLastError();
}

#endif
