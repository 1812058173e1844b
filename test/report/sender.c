/* Rank 0 sends a cudaMalloc buffer and a cudaMallocAsync one, and prints the second's address. */
#include <mpi.h>

#include "driver.h"

int main(int argc, char** argv) {
    enum { kSize = 1 << 20 };
    int rank = 0;
    enter_context();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    void* buffers[] = {allocate(kSize), rank == 0 ? allocate_async(kSize) : allocate(kSize)};
    if (rank == 0) printf("%p\n", buffers[1]);
    for (int i = 0; i < 2; ++i) {
        if (rank == 0) {
            MPI_Send(buffers[i], kSize, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(buffers[i], kSize, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    MPI_Finalize();
    for (int i = 0; i < 2; ++i) release(buffers[i]);
    return 0;
}
