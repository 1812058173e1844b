/* Messages keep their order, though neighbours may take different transports, and their place after
 * work on the GPU. */
#include <pthread.h>
#include <unistd.h>

#include "../harness/transfer.h"

SCENARIO(order_of_kinds) {
    enum { MESSAGES = 100 };
    const buffer_t sources[] = {allocate(DEVICE, MESSAGES * SHORT),
                                allocate(HOST, MESSAGES * SHORT)};
    MPI_Request requests[MESSAGES];
    MPI_Status statuses[MESSAGES];
    for (uint32_t at = 0; at < MESSAGES; ++at) {
        const buffer_t message = part_of(sources[rank == 1 || at % 3 != 0], at * SHORT, SHORT);
        if (rank == 0) {
            fill(message, at + 1);
            MPI_Isend(message.data, SHORT, MPI_BYTE, 1, 0, world, &requests[at]);
        } else {
            pass(message.data, SHORT, MPI_BYTE, 0);
            expect_pattern(message, at + 1);
        }
    }
    if (rank == 0) MPI_Waitall(MESSAGES, requests, statuses);
    release(sources[0]);
    release(sources[1]);
}

SCENARIO(order_of_lengths) {
    enum { MESSAGES = 3000, LONGEST = 8000 };
    static const int sizes[] = {0, 4, 8, 256, 260, 8, 4, LONGEST, 4, 4, 1200};
    static MPI_Request requests[MESSAGES];
    static MPI_Status statuses[MESSAGES];
    const buffer_t all = allocate(HOST, (size_t)MESSAGES * LONGEST);
    for (uint32_t at = 0; at < MESSAGES; ++at) {
        const int size = sizes[at % COUNT_OF(sizes)];
        const buffer_t message = part_of(all, (size_t)at * LONGEST, (size_t)size);
        if (rank == 0) {
            fill(message, at + 1);
            MPI_Isend(message.data, size, MPI_BYTE, 1, 0, world, &requests[at]);
            continue;
        }
        int received = 0;
        MPI_Recv(message.data, LONGEST, MPI_BYTE, 0, 0, world, &statuses[at]);
        MPI_Get_count(&statuses[at], MPI_BYTE, &received);
        REQUIRE(received == size, "message %u was overtaken", at);
        if (size > 0) expect_pattern(message, at + 1);
    }
    if (rank == 0) MPI_Waitall(MESSAGES, requests, statuses);
    release(all);
}

/* A send that does not wait has this long to read the old data. */
static void* open_soon(void* gate) {
    usleep(50 * 1000);
    open_gate(*(gate_t*)gate);
    return NULL;
}

static void send_while_it_is_written(buffer_t buffer, int value) {
    gate_t gate = close_gate(NULL);
    CUDA(cudaMemsetAsync(buffer.data, value, buffer.size, NULL));
    pthread_t opener;
    REQUIRE(pthread_create(&opener, NULL, open_soon, &gate) == 0, "no thread");
    pass(buffer.data, buffer.size, MPI_BYTE, 0);
    pthread_join(opener, NULL);
    CUDA(cudaStreamSynchronize(NULL));
}

/* ob1 waits for the default stream, and programs lean on that. */
SCENARIO_FOR_KINDS(unsynchronized) {
    const size_t sizes[] = {256, 32 * KIB, LONG};
    const buffer_t buffer = allocate(kind, LONG), expected = allocate(HOST, LONG);
    agree_on_ipc();
    CUDA(cudaMemset(buffer.data, 0, LONG)); /* the first one may load a kernel, and wait */
    for (size_t at = 0; at < COUNT_OF(sizes); ++at) {
        const buffer_t message = part_of(buffer, 0, sizes[at]);
        const int value = (int)at + 1;
        transfer(message, 0);
        MPI_Barrier(world);
        if (rank == 0) send_while_it_is_written(message, value);
        if (rank == 1) pass(message.data, message.size, MPI_BYTE, 0);
        expect_bytes(message, memset(expected.data, value, message.size));
    }
    release(buffer);
    release(expected);
}
