/*
 * Rank 0 sends the last rows of a pitched GPU buffer to rank 1, which checks them.
 *
 * This is an ordinary MPI program that knows nothing of memlocus. Stock UCX 1.22 treats those rows
 * as host memory, and crashes; under `memlocus run` they arrive.
 *
 *     mpicc mpi_pitched.c -o pitched -l:libcuda.so.1
 *     mpirun -n 2 memlocus run -- ./pitched
 */
#include "mpi_common.h"

enum { WIDTH = 1000, HEIGHT = 4000, ROWS_SENT = 4 };

int main(void) {
    const int rank = start();
    char* buffer = NULL;
    size_t pitch = 0;
    CUDA(cuMemAllocPitch_v2(&buffer, &pitch, WIDTH, HEIGHT, 4)); /* as cudaMallocPitch does */
    pass_message(rank, buffer + pitch * (HEIGHT - ROWS_SENT), (int)(pitch * ROWS_SENT), 0);
    CUDA(cuMemFree_v2(buffer));

    if (rank == 1) printf("The last %d rows arrived intact.\n", ROWS_SENT);
    MPI_Finalize();
    return 0;
}
