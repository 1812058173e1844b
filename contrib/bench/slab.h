/* What halo.c and stencil.c do with a slab on the host. */
#ifndef MLC_BENCH_SLAB_H
#define MLC_BENCH_SLAB_H

#include "stencil.h"
#include "support/buffers.h"

static inline uint32_t power_of_two(long number, long least) {
    require(number >= least && number <= 4096 && (number & (number - 1)) == 0,
            "SIDE, DEPTH and the number of ranks must be powers of two");
    return (uint32_t)number;
}

/* Starts CUDA and MPI, and returns this rank's slab. */
static inline slab_t start_ranks(long side, long depth) {
    CUDA(cudaFree(NULL)); /* CUDA starts first, or Open MPI's ob1 would use no IPC at all */
    MPI_Init(NULL, NULL);
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    return (slab_t){power_of_two(side, 16), power_of_two(depth, 1), (uint32_t)rank,
                    power_of_two(ranks, 2)};
}

static inline size_t slab_bytes(slab_t slab) {
    return plane_cells(slab) * (slab.depth + 2) * sizeof(uint32_t);
}

static inline void exchange(slab_t slab, uint32_t* field) {
    const size_t plane = plane_cells(slab);
    const int below = (int)((slab.rank + slab.ranks - 1) % slab.ranks);
    const int above = (int)((slab.rank + 1) % slab.ranks);
    MPI_Request all[4];
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Irecv(field, (int)plane, MPI_UINT32_T, below, 0, world, &all[0]);
    MPI_Irecv(field + plane * (slab.depth + 1), (int)plane, MPI_UINT32_T, above, 1, world, &all[1]);
    MPI_Isend(field + plane * slab.depth, (int)plane, MPI_UINT32_T, above, 0, world, &all[2]);
    MPI_Isend(field + plane, (int)plane, MPI_UINT32_T, below, 1, world, &all[3]);
    MPI_Status statuses[4];
    MPI_Waitall(4, all, statuses);
}

/* A wrong halo leaves its mark on the plane beside it, at every later step. */
static inline void check_plane(slab_t slab, const uint32_t* field, uint32_t plane, uint32_t steps) {
    const size_t cells = plane_cells(slab), first = cells * plane;
    uint32_t* found = malloc(cells * sizeof *found);
    require(found != NULL, "malloc");
    CUDA(cudaMemcpy(found, field + first, cells * sizeof *found, cudaMemcpyDeviceToHost));
    for (size_t cell = 0; cell < cells; ++cell) {
        require(found[cell] == initial_value(slab, first + cell) + steps, "a halo was wrong");
    }
    free(found);
}

static inline void check_slab(slab_t slab, const uint32_t* field, uint32_t steps) {
    check_plane(slab, field, 1, steps);
    check_plane(slab, field, slab.depth, steps);
}

static inline double time_at_barrier(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    return since_boot();
}

#endif
