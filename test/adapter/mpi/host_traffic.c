/* Host-only traffic between two ranks, from buffers that come and go. Rank 0 prints "delivered". */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned char byte_from(int rank, size_t position) {
    return (unsigned char)((position + (size_t)rank) % 251);
}

static int exchange(int rank, size_t length) {
    const int peer = 1 - rank;
    unsigned char* out = malloc(2 * length);
    if (!out) abort();
    unsigned char* in = out + length;
    for (size_t i = 0; i < length; ++i) in[i] = out[i] = byte_from(rank, i);

    MPI_Sendrecv(out, (int)length, MPI_BYTE, peer, 0, in, (int)length, MPI_BYTE, peer, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    int intact = 1;
    for (size_t i = 0; i < length; ++i) intact &= in[i] == byte_from(peer, i);
    free(out);
    return intact;
}

int main(int argc, char** argv) {
    int rank = 0;
    int intact = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (size_t length = 1; length <= (size_t)4 << 20; length *= 4)
        intact &= exchange(rank, length);
    MPI_Allreduce(MPI_IN_PLACE, &intact, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    if (rank == 0) puts(intact ? "delivered" : "damaged");
    MPI_Finalize();
    return !intact;
}
