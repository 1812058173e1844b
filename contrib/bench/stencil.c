/* The steps of a solver that knows nothing of memlocus: a short kernel, an exchange of 16 KiB with
 * each neighbour, and the sum of one double in GPU memory.
 *
 *     stencil GATE STEPS
 *
 * It starts up, says "ready", and times nothing until it can lock the file GATE. It makes bursts of
 * STEPS steps, and rank 0 prints one JSON object: the microseconds of a step in the median burst.
 */
#include "slab.h"

enum { SIDE = 64, DEPTH = 16, TIMED_BURSTS = 5, MOST_STEPS = 1000 };

int rank;

static void* on_gpu(size_t size) { return allocate_buffer(MALLOC, size).data; }

/* Each step has a term and a sum of its own, so that all can be checked at the end. */
static double term(uint32_t step, uint32_t sender) { return (step + 1.0) * (sender + 1); }

static double* upload_terms(uint32_t steps) {
    double terms[steps], *copy = on_gpu(sizeof terms);
    for (uint32_t step = 0; step < steps; ++step) terms[step] = term(step, rank);
    CUDA(cudaMemcpy(copy, terms, sizeof terms, cudaMemcpyHostToDevice));
    return copy;
}

static void check_sums(const double* sums, uint32_t steps, uint32_t ranks) {
    double found[steps];
    CUDA(cudaMemcpy(found, sums, sizeof found, cudaMemcpyDeviceToHost));
    for (uint32_t step = 0; step < steps; ++step) {
        double expected = 0;
        for (uint32_t sender = 0; sender < ranks; ++sender) expected += term(step, sender);
        require(found[step] == expected, "a sum was wrong");
    }
}

static double time_step(slab_t slab, uint32_t burst_steps) {
    const uint32_t steps = (1 + TIMED_BURSTS) * burst_steps;
    uint32_t* fields[2] = {on_gpu(slab_bytes(slab)), on_gpu(slab_bytes(slab))};
    const double* terms = upload_terms(steps);
    double* sums = on_gpu(steps * sizeof *sums);
    double seconds[1 + TIMED_BURSTS];
    for (uint32_t burst = 0, step = 0; burst <= TIMED_BURSTS; ++burst) {
        const double start = time_at_barrier();
        for (; step < (burst + 1) * burst_steps; ++step) {
            CUDA(launch_step(slab, step ? fields[1 - step % 2] : NULL, fields[step % 2]));
            CUDA(cudaStreamSynchronize(NULL));
            exchange(slab, fields[step % 2]);
            MPI_Allreduce(&terms[step], &sums[step], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        }
        seconds[burst] = time_at_barrier() - start;
    }
    check_slab(slab, fields[(steps - 1) % 2], steps - 1); /* the first wrote the initial values */
    check_sums(sums, steps, slab.ranks);
    return median(seconds + 1, TIMED_BURSTS) / burst_steps;
}

int main(int argc, char** argv) {
    const long steps = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    require(steps > 0 && steps <= MOST_STEPS, "usage: mpirun -n RANKS stencil GATE STEPS");
    const slab_t slab = start_ranks(SIDE, DEPTH);
    take_a_processor();
    wait_for_turn(argv[1]);
    const double seconds = time_step(slab, (uint32_t)steps);
    MPI_Barrier(MPI_COMM_WORLD); /* every rank's checks have passed */
    if (rank == 0) printf("{\"step\": %g}\n", 1e6 * seconds);
    wait_for_other_jobs(argv[1]);
    return MPI_Finalize();
}
