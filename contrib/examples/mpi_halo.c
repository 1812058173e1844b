/*
 * The MPI calls of an ordinary solver: each step exchanges a strided face of a grid in cudaMalloc
 * memory, and adds up a vector. It checks and times them, and knows nothing of memlocus.
 *
 * A CUDA-aware MPI copies the face eight bytes at a time, and adds on the CPU. Any other crashes.
 *
 *     mpicc mpi_halo.c -o solver -l:libcuda.so.1
 *     mpirun -n 2 memlocus run ./solver
 */
#include "mpi_common.h"

enum { STEPS = 5, SIDE = 96, CELLS = SIDE * SIDE * SIDE, TERMS = 1 << 19 };

static double host[CELLS];

/* Number i is first + i. */
static double* numbers_on_gpu(int count, double first) {
    char* buffer = NULL;
    for (int at = 0; at < count; ++at) host[at] = first + at;
    CUDA(cuMemAlloc_v2(&buffer, count * sizeof *host));
    CUDA(cuMemcpyHtoD_v2(buffer, host, count * sizeof *host));
    CUDA(cuStreamSynchronize(NULL));
    return (double*)buffer;
}

int main(void) {
    const int rank = start(), peer = 1 - rank;
    double* grid = numbers_on_gpu(CELLS, rank * CELLS);
    double *terms = numbers_on_gpu(TERMS, rank), *sums = numbers_on_gpu(TERMS, 0);
    double seconds[STEPS];
    MPI_Datatype face;
    MPI_Type_vector(SIDE * SIDE, 1, SIDE, MPI_DOUBLE, &face);
    MPI_Type_commit(&face);

    for (int step = 0; step < STEPS; ++step) {
        const double began = MPI_Wtime();
        MPI_Sendrecv(grid + 1, 1, face, peer, 0, grid, 1, face, peer, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Allreduce(terms, sums, TERMS, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        seconds[step] = MPI_Wtime() - began;
    }

    CUDA(cuMemcpyDtoH_v2(host, grid, sizeof host));
    for (int at = 0; at < CELLS; ++at) {
        require(host[at] == (at % SIDE == 0 ? peer * CELLS + at + 1 : rank * CELLS + at),
                "the face arrives, and no other cell changes");
    }
    CUDA(cuMemcpyDtoH_v2(host, sums, TERMS * sizeof *host));
    for (int at = 0; at < TERMS; ++at) require(host[at] == 2 * at + 1, "the sums are right");

    if (rank == 0) {
        printf("The faces and sums of %d steps arrived intact.\n", STEPS);
        printf("The median step took %.0f us.\n", 1e6 * median(seconds, STEPS));
    }
    MPI_Type_free(&face);
    CUDA(cuMemFree_v2(grid) | cuMemFree_v2(terms) | cuMemFree_v2(sums));
    MPI_Finalize();
    return 0;
}
