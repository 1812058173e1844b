/* Traffic for reports to describe. Rank 0 sends to rank 1. A report names the function in which a
 * buffer was allocated, so a test can tell these scenarios apart. */
#include <memlocus.h>
#include <signal.h>
#include <unistd.h>

#include "../harness/transfer.h"

enum { MESSAGES = 3, BLOCKS = 256 };

/* The job is not linked with memlocus. */
#define MEMLOCUS(function) ((__typeof__(&(function)))find_in_memlocus(#function))

static void* find_in_memlocus(const char* name) {
    void* function = dlsym(RTLD_DEFAULT, name);
    REQUIRE(function, "memlocus is not loaded");
    return function;
}

static void send_long_messages(buffer_t buffer) {
    for (int message = 0; message < MESSAGES; ++message) transfer(buffer, 0);
}

/* Open MPI first pins a word, as a trial, and then its segment. */
BEFORE_MPI(refuse_to_pin) { SIM(fail)("cuMemHostRegister_v2", 2, 1); }

SCENARIO(warm_up) {
    agree_on_ipc();
    MPI_Barrier(world); /* or the call above would leave no frame of this function */
}

SCENARIO(plain) {
    const buffer_t buffer = allocate(DEVICE, LONG);
    const mlc_region_attr_t attr = {.struct_size = sizeof attr, .name = "halo"};
    mlc_region_t region;
    REQUIRE(MEMLOCUS(mlc_register)(buffer.data, LONG, &attr, &region) == MLC_OK, "no region");
    send_long_messages(buffer);
}

/* Side by side, as the fragments of one large message would be. */
SCENARIO(small) {
    char* data = allocate(DEVICE, MIB).data;
    for (size_t at = 0; at < 300; ++at) pass(data + KIB * at, KIB, MPI_BYTE, 0);
}

SCENARIO(idle) {
    const buffer_t buffer = allocate(ASYNC, 512 * MIB);
    pass(buffer.data, 16, MPI_BYTE, 0);
    release(buffer);
}

SCENARIO(temporaries) {
    const kind_t kind = *argument ? take_kind(&argument) : ASYNC;
    for (int round = 0; round < 2 * MESSAGES; ++round) {
        const buffer_t buffer = allocate(kind, LONG);
        pass(buffer.data, LONG, MPI_BYTE, 0);
        release(buffer);
    }
}

SCENARIO(shareable) {
    send_long_messages(map_chunk(LONG, ON_THE_DEVICE, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
}

SCENARIO(managed) { send_long_messages(allocate(MANAGED, LONG)); }

/* As a transport would that leaves managed memory to the CPU. */
SCENARIO(uncopied) {
    MEMLOCUS(mlc_report_transfer)(allocate(MANAGED, LONG).data, LONG, 1U << MLC_PATH_LEGACY_IPC);
}

/* One of each form of call, with sizes that a report must add up. */
SCENARIO(counted) {
    char *out = allocate(ASYNC, LONG).data, *in = allocate(ASYNC, LONG).data;
    const int peer = 1 - rank, counts[] = {100, 100}, places[] = {0, 100};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    double sum = 1;
    for (int round = 0; round < MESSAGES; ++round) {
        MPI_Irecv(in, (int)LONG, MPI_BYTE, peer, 0, world, &requests[0]);
        MPI_Isend(out, (int)LONG >> round, MPI_BYTE, peer, 0, world, &requests[1]); /* halves */
        MPI_Waitall(2, requests, statuses);
    }
    MPI_Recv_init(in, 1000, MPI_INT, peer, 0, world, &requests[0]);
    MPI_Send_init(out, 1000, MPI_INT, peer, 0, world, &requests[1]);
    for (int round = 0; round < MESSAGES; ++round) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
    }
    for (int at = 0; at < 2; ++at) MPI_Request_free(&requests[at]);
    MPI_Alltoallv(out, counts, places, MPI_DOUBLE, in, counts, places, MPI_DOUBLE, world);
    MPI_Sendrecv(out, 5000, MPI_BYTE, rank, 0, in, 5000, MPI_BYTE, rank, 0, world, statuses);
    MPI_Ssend(out, 5000, MPI_BYTE, MPI_PROC_NULL, 0, world);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, world);
}

/* Rank 0 waits for a message that comes late, and says how long that took by its own clock. */
SCENARIO(late_sender) {
    char* data = allocate(ASYNC, LONG).data;
    MPI_Request request;
    if (rank == 1) usleep(200 * 1000);
    const double start = MPI_Wtime();
    if (rank == 0) MPI_Irecv(data, (int)LONG, MPI_BYTE, 1, 0, world, &request);
    if (rank == 1) MPI_Isend(data, (int)LONG, MPI_BYTE, 0, 0, world, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    say("waited %f", MPI_Wtime() - start);
}

SCENARIO(host_only) {
    start_cuda();
    for (int round = 0; round < 200; ++round) pass(&round, 1, MPI_INT, round % 2);
}

SCENARIO(crash) {
    if (rank == 1 && strcmp(argument, "abort") == 0) abort();
    if (rank == 1) raise(SIGSEGV);
}

SCENARIO(strided) {
    MPI_Datatype type;
    MPI_Type_vector(BLOCKS, 8, 32, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    pass(allocate(DEVICE, 32UL * BLOCKS).data, 1, type, 0);
    MPI_Type_free(&type);
}

/* The simulated runtime has no cudaMemcpy2D. */
static void copy_blocks(char* to, size_t to_pitch, const char* from, size_t from_pitch) {
    for (size_t block = 0; block < BLOCKS; ++block) {
        CUDA(cudaMemcpy(to + block * to_pitch, from + block * from_pitch, 8, cudaMemcpyDefault));
    }
    CUDA(cudaStreamSynchronize(NULL));
}

SCENARIO(packed) {
    char* data = allocate(DEVICE, 32UL * BLOCKS).data;
    char* dense = allocate(DEVICE, 8UL * BLOCKS).data;
    if (rank == 0) copy_blocks(dense, 8, data, 32);
    pass(dense, 8UL * BLOCKS, MPI_BYTE, 0);
    if (rank == 1) copy_blocks(data, 32, dense, 8);
}

SCENARIO(abandoned) {
    const buffer_t first = allocate(DEVICE, 256 * MIB), second = allocate(DEVICE, LONG);
    pass(first.data, LONG, MPI_BYTE, 0);
    release(first);
    pass(second.data, LONG, MPI_BYTE, 0);
}

/* Only the second message's sender has pool memory. It prints "pool memory at ADDRESS". */
static buffer_t reported[2];

SCENARIO(one_from_a_pool) {
    reported[0] = allocate(DEVICE, MIB);
    reported[1] = allocate(rank == 0 ? ASYNC : DEVICE, MIB);
    say("pool memory at %p", (void*)reported[1].data);
    for (size_t at = 0; at < COUNT_OF(reported); ++at) transfer(reported[at], 0);
}

AFTER_MPI(one_from_a_pool) {
    for (size_t at = 0; at < COUNT_OF(reported); ++at) release(reported[at]);
}
