/* A transport waits for every stream in some calls. On stock, each of these programs is past those
 * before it makes a call beside a kernel that waits for it. */
#include <stdio.h>
#include <unistd.h>

#include "../harness/transfer.h"
#include "../harness/work.h"

static void swap(buffer_t out, buffer_t in, size_t size, bool is_beside_kernel) {
    const uint32_t seed = new_seed();
    fill(part_of(out, 0, size), seed);
    if (is_beside_kernel) close_side_stream();
    MPI_Sendrecv(out.data, (int)size, MPI_BYTE, 1 - rank, 0, in.data, (int)size, MPI_BYTE, 1 - rank,
                 0, world, MPI_STATUS_IGNORE);
    if (is_beside_kernel) open_and_drain();
    expect_pattern(part_of(in, 0, size), seed);
}

static int count_segments(void) {
    FILE* maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps, "there is no list of mappings");
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);) count += strstr(line, "/SYSV") != NULL;
    fclose(maps);
    return count;
}

/* UCX pins a peer's fragment anew for each message that is the longest yet. */
SCENARIO_FOR_KINDS(longer_messages_beside_kernel) {
    enum { STEPS = 64, STEP_SIZE = 4096 };
    const buffer_t out = allocate(kind, LONG), in = allocate(kind, LONG);
    round_trip(out);
    const int before = count_segments();
    for (size_t step = 1; step <= STEPS; ++step) swap(out, in, step * STEP_SIZE, true);

    usleep(200 * 1000); /* a busy context is not looked at again at once */
    swap(out, in, 2 * (size_t)STEPS * STEP_SIZE, false);
    const int more = count_segments() - before;
    REQUIRE(more < STEPS / 4, "%d more segments are mapped", more);
    release(out);
    release(in);
}

/* The same on a thread that has no context. */
SCENARIO_FOR_KINDS(longer_message_on_a_new_thread) {
    const buffer_t out = allocate(kind, LONG), in = allocate(kind, LONG);
    round_trip(out);
    swap(out, in, 64 * KIB, false);
    close_side_stream();
    transfer_on_a_new_thread(part_of(out, 0, 256 * KIB), 0);
    open_and_drain();
    release(out);
    release(in);
}

/* A peer closes its mapping of a freed buffer when it is sent another from that address. */
SCENARIO(successor_beside_kernel) {
    agree_on_ipc();
    for (int life = 0; life < 2; ++life) {
        const buffer_t out = allocate(DEVICE, LONG), in = allocate(DEVICE, LONG);
        for (int use = 0; use < 12; ++use) swap(out, in, MIB, life == 1 && use >= 2);
        MPI_Barrier(world);
        release(out);
        release(in);
    }
}

/* It would for a slab too, where stock sends pool memory through the host. This must come before
 * anything that hops. */
SCENARIO(first_slab_beside_kernel) {
    const buffer_t pooled = allocate(ASYNC, LONG), plain = allocate(DEVICE, 256 * MIB);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Send_init(plain.data, LONG, MPI_BYTE, 1 - rank, 0, world, &requests[0]);
    MPI_Recv_init(plain.data + LONG, LONG, MPI_BYTE, 1 - rank, 0, world, &requests[1]);
    for (int use = 0; use < 3; ++use) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
        MPI_Barrier(world);
    }
    for (int at = 0; at < 2; ++at) MPI_Request_free(&requests[at]);
    release(plain);
    const buffer_t in_its_place = allocate(DEVICE, LONG);

    const uint32_t seed = new_seed();
    if (rank == 0) fill(pooled, seed);
    close_side_stream();
    pass(pooled.data, pooled.size, MPI_BYTE, 0);
    open_and_drain();
    expect_pattern(pooled, seed);
    release(pooled);
    release(in_its_place);
}

/* Stock UCX is not shown a buffer that goes nowhere. This must be the first GPU buffer. */
SCENARIO(lone_broadcast_beside_kernel) {
    const buffer_t buffer = allocate(DEVICE, KIB);
    close_side_stream();
    MPI_Bcast(buffer.data, KIB, MPI_BYTE, 0, MPI_COMM_SELF);
    open_and_drain();
    exchange(buffer);
    release(buffer);
}
