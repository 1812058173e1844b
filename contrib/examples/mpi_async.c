/*
 * Rank 0 sends messages from stream-ordered GPU memory to rank 1, which checks and times them.
 *
 * This is an ordinary MPI program that knows nothing of memlocus. Legacy CUDA IPC refuses such
 * memory, so stock Open MPI 5 stages each message through the host. Stock MVAPICH 4.1 crashes, and
 * so does any MPI without CUDA support. Under `memlocus run` the messages arrive on all of them.
 *
 *     mpicc mpi_async.c -o example -l:libcuda.so.1
 *     mpirun -n 2 memlocus run -- ./example
 */
#include "mpi_common.h"

enum { MESSAGES = 9, MEBIBYTES = 16, LENGTH = MEBIBYTES << 20 };

int main(void) {
    const int rank = start();
    char* buffer = NULL;
    double seconds[MESSAGES];
    CUDA(cuMemAllocAsync(&buffer, LENGTH, NULL)); /* as cudaMallocAsync does */
    for (int number = 0; number < MESSAGES; ++number) {
        seconds[number] = pass_message(rank, buffer, LENGTH, number);
    }
    CUDA(cuMemFreeAsync(buffer, NULL));
    CUDA(cuStreamSynchronize(NULL));

    if (rank == 1) {
        printf("%d MiB arrived intact, in %d messages.\n", MESSAGES * MEBIBYTES, MESSAGES);
        printf("The median message took %.0f us.\n", 1e6 * median(seconds, MESSAGES));
    }
    MPI_Finalize();
    return 0;
}
