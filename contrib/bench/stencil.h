/* The kernels of halo.c and stencil.c: a seven-point stencil on one rank's slab of a periodic grid.
 */
#ifndef MLC_BENCH_STENCIL_H
#define MLC_BENCH_STENCIL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define EVERYWHERE __host__ __device__
#else
#define EVERYWHERE
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Planes 1 to `depth` are the rank's own. Planes 0 and depth + 1 are copies of its neighbours'. */
typedef struct {
    uint32_t side, depth; /* powers of two, as is the number of ranks */
    uint32_t rank, ranks;
} slab_t;

EVERYWHERE static inline size_t plane_cells(slab_t slab) { return (size_t)slab.side * slab.side; }

/* The field starts as a ramp that wraps with the grid. Each step then adds exactly 1 to each cell,
 * unless a neighbour was stale or misplaced. */
EVERYWHERE static inline uint32_t initial_value(slab_t slab, size_t cell) {
    const uint32_t x = cell % slab.side, y = cell / slab.side % slab.side;
    const uint32_t z = slab.rank * slab.depth + (uint32_t)(cell / plane_cells(slab));
    return (x + 3 * y) * (UINT32_MAX / slab.side + 1) +
           z * (UINT32_MAX / (slab.ranks * slab.depth) + 1);
}

/* Writes the own planes of `to`, on the default stream: the step after `from`, or with no `from`
 * the initial values. Returns a cudaError_t. */
int launch_step(slab_t slab, const uint32_t* from, uint32_t* to);

#ifdef __cplusplus
}
#endif

#endif
