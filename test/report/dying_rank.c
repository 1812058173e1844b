/* Two ranks, which abort, or give GPU memory to the MPI call that is named. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

int main(int argc, char** argv) {
    enum { kCount = 4096 };
    int rank = 0;
    enter_context();
    void* in = allocate(kCount * sizeof(int));
    void* out = allocate(kCount * sizeof(int));
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(argv[1], "abort") == 0) {
        if (rank == 0) MPI_Abort(MPI_COMM_WORLD, 7);
        sleep(60);
    } else if (strcmp(argv[1], "iallreduce") == 0) {
        MPI_Request request;
        MPI_Iallreduce(in, out, kCount, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (strcmp(argv[1], "accumulate") == 0) {
        MPI_Win window;
        MPI_Win_allocate(kCount * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &out,
                         &window);
        MPI_Win_fence(0, window);
        MPI_Accumulate(in, kCount, MPI_INT, 1 - rank, 0, kCount, MPI_INT, MPI_SUM, window);
        MPI_Win_fence(0, window);
        MPI_Win_free(&window);
    } else {
        MPI_Alltoall(in, kCount / 2, MPI_INT, out, kCount / 2, MPI_INT, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
