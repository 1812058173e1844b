/*
 * Rank 0 sends messages from stream-ordered GPU memory to rank 1, which checks and times them.
 *
 * This is an ordinary MPI program that knows nothing of memlocus. Legacy CUDA IPC refuses such
 * memory, so Open MPI 5 stages each message, and stock MVAPICH 4.1 crashes. `--report` says so, and
 * names the cure. With the argument `plain` the program follows it, and the messages go by IPC.
 *
 *     mpicc mpi_async.c -o example -l:libcuda.so.1
 *     mpirun -n 2 memlocus run --report -- ./example [plain]
 */
#include <string.h>

#include "mpi_common.h"

enum { MESSAGES = 9, MEBIBYTES = 16, LENGTH = MEBIBYTES << 20 };

static int compare(const void* left, const void* right) {
    const double a = *(const double*)left, b = *(const double*)right;
    return (a > b) - (a < b);
}

int main(int argc, char** argv) {
    const int rank = start();
    const int plain = argc == 2 && strcmp(argv[1], "plain") == 0;
    require(argc == 1 || plain, "the only argument is `plain`");
    char* buffer = NULL;
    double seconds[MESSAGES];
    /* As cudaMalloc does, or as cudaMallocAsync does. */
    CUDA(plain ? cuMemAlloc_v2(&buffer, LENGTH) : cuMemAllocAsync(&buffer, LENGTH, NULL));
    for (int number = 0; number < MESSAGES; ++number) {
        seconds[number] = pass_message(rank, buffer, LENGTH, number);
    }
    CUDA(plain ? cuMemFree_v2(buffer) : cuMemFreeAsync(buffer, NULL));
    CUDA(cuStreamSynchronize(NULL));

    if (rank == 1) {
        qsort(seconds, MESSAGES, sizeof *seconds, compare);
        printf("%d MiB arrived intact, in %d messages%s.\n", MESSAGES * MEBIBYTES, MESSAGES,
               detour());
        printf("The median message took %.0f us.\n", 1e6 * seconds[MESSAGES / 2]);
    }
    MPI_Finalize();
    return 0;
}
