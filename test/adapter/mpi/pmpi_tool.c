/* A profiling tool, as small as one can be. */
#include <mpi.h>
#include <stdio.h>

static int starts;
static int sends;

int MPI_Init(int* argc, char*** argv) {
    ++starts;
    return PMPI_Init(argc, argv);
}

int MPI_Send(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    ++sends;
    return PMPI_Send(data, count, type, to, tag, comm);
}

int MPI_Finalize(void) {
    printf("the tool saw %d MPI_Init and %d MPI_Send\n", starts, sends);
    return PMPI_Finalize();
}
