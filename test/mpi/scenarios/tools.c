/* What callers/tool.c and callers/bindings.F90 need of the program. */
#include "../harness/job.h"

#define EXPORTED __attribute__((visibility("default")))

/* The tool prints the calls that come between the two of MPI_Pcontrol. */
SCENARIO_FOR_KINDS(watched) {
    enum { BLOCKS = 50000 };
    const buffer_t out = allocate(kind, sizeof(int[2 * BLOCKS])), in = allocate(kind, out.size);
    const uint32_t seed = new_seed();
    MPI_Datatype type;
    MPI_Request request;
    fill(out, seed);
    MPI_Pcontrol(rank == 0, out.data, in.data);
    MPI_Type_vector(BLOCKS, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Irecv(in.data, 1, type, 1 - rank, 0, world, &request);
    MPI_Send(out.data, 1, type, 1 - rank, 0, world);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out.data, 1, type, rank, 0, in.data, 1, type, rank, 0, world, MPI_STATUS_IGNORE);
    MPI_Allreduce(out.data, in.data, 2 * BLOCKS, MPI_INT, MPI_MAX, world);
    MPI_Type_free(&type);
    MPI_Pcontrol(0);
    expect_pattern(in, seed);
    release(out);
    release(in);
}

EXPORTED void* new_gpu_memory(size_t size) {
    open_driver();
    return allocate(ASYNC, size).data;
}

EXPORTED void store_on_gpu(char* data, const void* bytes, size_t size) {
    store((buffer_t){ASYNC, data, size}, bytes);
}

EXPORTED void expect_on_gpu(char* data, const void* bytes, size_t size) {
    expect_bytes((buffer_t){ASYNC, data, size}, bytes);
}
