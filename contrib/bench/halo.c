/* A whole job that knows nothing of memlocus: a stencil on a grid that is cut into one slab for
 * each rank, with an exchange of the boundary planes before each step. Rank 0 prints one JSON
 * object: the milliseconds from the first allocation to the last free, without the check.
 *
 *     halo KIND SIDE DEPTH STEPS */
#include <cuda_runtime.h>

#include "stencil.h"
#include "support/buffers.h"

int rank;

static void exchange(slab_t slab, uint32_t* field) {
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
static void check_plane(slab_t slab, const uint32_t* field, uint32_t plane, uint32_t steps) {
    const size_t cells = plane_cells(slab), first = cells * plane;
    uint32_t* found = malloc(cells * sizeof *found);
    require(found != NULL, "malloc");
    CUDA(cudaMemcpy(found, field + first, cells * sizeof *found, cudaMemcpyDeviceToHost));
    for (size_t cell = 0; cell < cells; ++cell) {
        require(found[cell] == initial_value(slab, first + cell) + steps, "a halo was wrong");
    }
    free(found);
}

static uint32_t power_of_two(long number, long least) {
    require(number >= least && number <= 4096 && (number & (number - 1)) == 0,
            "SIDE, DEPTH and the number of ranks must be powers of two");
    return (uint32_t)number;
}

static double time_at_barrier(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    return now();
}

int main(int argc, char** argv) {
    require(argc == 5, "usage: mpirun -n RANKS halo KIND SIDE DEPTH STEPS");
    const kind_t kind = kind_named(argv[1]);
    const uint32_t steps = (uint32_t)strtol(argv[4], NULL, 10);
    CUDA(cudaFree(NULL)); /* CUDA starts first, or Open MPI's ob1 would use no IPC at all */
    MPI_Init(NULL, NULL);
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const slab_t slab = {power_of_two(strtol(argv[2], NULL, 10), 16),
                         power_of_two(strtol(argv[3], NULL, 10), 1), (uint32_t)rank,
                         power_of_two(ranks, 2)};

    double start = time_at_barrier();
    const size_t size = plane_cells(slab) * (slab.depth + 2) * sizeof(uint32_t);
    const buffer_t buffers[2] = {allocate_buffer(kind, size), allocate_buffer(kind, size)};
    uint32_t* fields[2] = {(uint32_t*)buffers[0].data, (uint32_t*)buffers[1].data};
    CUDA(launch_step(slab, NULL, fields[0]));
    for (uint32_t step = 0; step < steps; ++step) {
        CUDA(cudaStreamSynchronize(NULL));
        exchange(slab, fields[step % 2]);
        CUDA(launch_step(slab, fields[step % 2], fields[1 - step % 2]));
    }
    CUDA(cudaStreamSynchronize(NULL));

    const double paused = time_at_barrier();
    check_plane(slab, fields[steps % 2], 1, steps);
    check_plane(slab, fields[steps % 2], slab.depth, steps);
    start += time_at_barrier() - paused;

    free_buffer(buffers[0]);
    free_buffer(buffers[1]);
    CUDA(cudaDeviceSynchronize());
    const double end = time_at_barrier();
    if (rank == 0) printf("{\"work\": %g}\n", 1e3 * (end - start));
    return MPI_Finalize();
}
