/* A whole job that knows nothing of memlocus: a stencil on a grid that is cut into one slab for
 * each rank, with an exchange of the boundary planes before each step. Rank 0 prints one JSON
 * object: the milliseconds from the first allocation to the last free, without the check.
 *
 *     halo KIND SIDE DEPTH STEPS */
#include "slab.h"

int rank;

int main(int argc, char** argv) {
    require(argc == 5, "usage: mpirun -n RANKS halo KIND SIDE DEPTH STEPS");
    const kind_t kind = kind_named(argv[1]);
    const uint32_t steps = (uint32_t)strtol(argv[4], NULL, 10);
    const slab_t slab = start_ranks(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));

    double start = time_at_barrier();
    const size_t size = slab_bytes(slab);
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
    check_slab(slab, fields[steps % 2], steps);
    start += time_at_barrier() - paused;

    free_buffer(buffers[0]);
    free_buffer(buffers[1]);
    CUDA(cudaDeviceSynchronize());
    const double end = time_at_barrier();
    if (rank == 0) printf("{\"work\": %g}\n", 1e3 * (end - start));
    return MPI_Finalize();
}
