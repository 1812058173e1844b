#include <mpi.h>
#include <stddef.h>

#include "deliver.h"

static int start(void) {
    int rank = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static void send_bytes(const void* data, int length, int to) {
    MPI_Send(data, length, MPI_BYTE, to, 0, MPI_COMM_WORLD);
}

static void receive_bytes(void* data, int length, int from) {
    MPI_Recv(data, length, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static int on_both_ranks(int condition) {
    MPI_Allreduce(MPI_IN_PLACE, &condition, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return condition;
}

static void stop(void) { MPI_Finalize(); }

int main(int argc, char** argv) {
    const struct Messenger mpi = {start, send_bytes, receive_bytes, on_both_ranks, stop};
    return deliver(&mpi, argc, argv);
}
