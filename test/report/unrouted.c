/* Gives the MPI GPU memory that routing leaves to it: a window, or a name. */
#include <string.h>

#include "../../contrib/examples/mpi_common.h"

enum { LENGTH = 1 << 20 };

int main(int argc, char** argv) {
    static int data[LENGTH / sizeof(int) / 2];
    const int count = sizeof data / sizeof *data, rank = start();
    char* buffer = NULL;
    size_t pitch = 0;
    CUDA(cuMemAllocPitch_v2(&buffer, &pitch, LENGTH, 1, 4));
    if (argc == 2 && strcmp(argv[1], "window") == 0) {
        MPI_Win window = MPI_WIN_NULL;
        MPI_Win_create(buffer, LENGTH, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
        MPI_Win_fence(0, window);
        MPI_Accumulate(data, count, MPI_INT, rank, 0, count, MPI_INT, MPI_SUM, window);
        MPI_Win_fence(0, window);
    } else {
        MPI_Comm_set_name(MPI_COMM_WORLD, buffer);
    }
    MPI_Abort(MPI_COMM_WORLD, 1);
    return 1;
}
