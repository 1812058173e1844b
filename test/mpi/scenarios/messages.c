/* Contiguous messages between two ranks. */
#include "../harness/transfer.h"

/* Both ranks send at once, from buffers that come and go. */
SCENARIO_FOR_KINDS(lengths) {
    for (size_t size = 1; size <= LONG; size *= 4) {
        const buffer_t both = allocate(kind, 2 * size);
        const buffer_t out = part_of(both, 0, size), in = part_of(both, size, size);
        const uint32_t seeds[] = {new_seed(), new_seed()};
        fill(out, seeds[rank]);
        fill(in, seeds[rank]);
        MPI_Sendrecv(out.data, (int)size, MPI_BYTE, 1 - rank, 0, in.data, (int)size, MPI_BYTE,
                     1 - rank, 0, world, MPI_STATUS_IGNORE);
        expect_pattern(in, seeds[1 - rank]);
        expect_pattern(out, seeds[rank]);
        release(both);
    }
}

SCENARIO_FOR_KINDS(both_ways) {
    const buffer_t buffer = allocate(kind, LONG);
    exchange(buffer);
    /* MVAPICH changes its mind about a buffer of this size after some messages. */
    for (int message = 0; message < 12; ++message) transfer(part_of(buffer, 0, 32 * KIB), 0);
    release(buffer);
}

/* A sender offers IPC without knowing what the receiver has. */
SCENARIO_FOR_KINDS(with_device_memory) {
    const buffer_t buffer = allocate(rank == 0 ? DEVICE : kind, LONG / 2);
    exchange(buffer);
    release(buffer);
}

SCENARIO_FOR_KINDS(broadcast) {
    const buffer_t buffer = allocate(kind, LONG);
    const uint32_t seed = new_seed();
    if (rank == 0) fill(buffer, seed);
    MPI_Bcast(buffer.data, (int)LONG, MPI_BYTE, 0, world);
    expect_pattern(buffer, seed);
    release(buffer);
}

SCENARIO_FOR_KINDS(alltoall) {
    const size_t size = 8 * KIB;
    const buffer_t out = allocate(kind, 2 * size), in = allocate(kind, 2 * size);
    const uint32_t seeds[2][2] = {{new_seed(), new_seed()}, {new_seed(), new_seed()}};
    for (int to = 0; to < 2; ++to) fill(part_of(out, to * size, size), seeds[rank][to]);
    MPI_Alltoall(out.data, (int)size, MPI_BYTE, in.data, (int)size, MPI_BYTE, world);
    for (int from = 0; from < 2; ++from) {
        expect_pattern(part_of(in, from * size, size), seeds[from][rank]);
    }
    release(out);
    release(in);
}

static void exchange_on_new_threads(buffer_t buffer) {
    for (int turn = 0; turn < 4; ++turn) {
        transfer_on_a_new_thread(part_of(buffer, 0, turn < 2 ? SHORT : buffer.size), turn % 2);
    }
}

/* A second thread passes only a buffer that goes directly by then. Needs threads:multiple. */
SCENARIO(second_thread_goes_directly) {
    const buffer_t lasting = allocate(DEVICE, LONG), pooled = allocate(ASYNC, 2 * LONG);
    for (int round = 0; round < 6; ++round) round_trip(lasting);
    transfer_on_a_new_thread(lasting, 0);
    transfer(pooled, 0);
    release(pooled);
    release(lasting);
}

/* These two need threads:serialized. */

SCENARIO_FOR_KINDS(without_context) {
    const buffer_t buffer = allocate(kind, 2 * MIB);
    exchange_on_new_threads(buffer);
    release(buffer);
}

/* Host memory that only the GPU may touch. */
SCENARIO(host_vmm) {
    const buffer_t buffer = map_chunk(2 * MIB, ON_THE_HOST, 0);
    exchange(buffer);
    exchange_on_new_threads(buffer);
}

/* Both ranks send before they receive, so the messages must lie in the attached buffer. */
SCENARIO_FOR_KINDS(attached_buffer) {
    const buffer_t room = allocate(kind, MIB + MPI_BSEND_OVERHEAD), message = allocate(kind, MIB);
    const uint32_t seeds[] = {new_seed(), new_seed()};
    fill(message, seeds[rank]);
    MPI_Buffer_attach(room.data, (int)room.size);
    MPI_Bsend(message.data, (int)message.size, MPI_BYTE, 1 - rank, 0, world);
    fill(message, new_seed());
    MPI_Recv(message.data, (int)message.size, MPI_BYTE, 1 - rank, 0, world, MPI_STATUS_IGNORE);
    expect_pattern(message, seeds[1 - rank]);

    char* detached = NULL;
    int size = 0;
    MPI_Buffer_detach(&detached, &size);
    REQUIRE(detached == room.data && size == (int)room.size, "another buffer was detached");
    release(message);
    release(room);
}
