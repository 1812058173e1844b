/* Calls beside the program's own work on the GPU. A call that waits when it must not never ends. */
#include <pthread.h>
#include <unistd.h>

#include "../harness/actions.h"
#include "../harness/transfer.h"
#include "../harness/work.h"

static pthread_t opener;

/* A call that does not wait has this long to read the old data. */
static void* open_later(void* unused) {
    usleep(50 * 1000);
    let_work_go();
    return unused;
}

static void write_late(buffer_t out, int value) {
    close_default_stream();
    CUDA(cudaMemsetAsync(out.data, value, out.size, NULL));
    REQUIRE(pthread_create(&opener, NULL, open_later, NULL) == 0, "no thread");
}

/* The program's own fault: no MPI waits for this stream. */
static void write_late_aside(buffer_t out, int value) {
    close_side_stream();
    CUDA(cudaMemsetAsync(out.data, value, out.size, side_stream()));
    REQUIRE(pthread_create(&opener, NULL, open_later, NULL) == 0, "no thread");
}

static void begin_other_work(void) {
    static buffer_t other;
    if (!other.data) other = allocate(DEVICE, MIB);
    write_late_aside(other, (int)new_seed());
}

static void await_opener(void) { pthread_join(opener, NULL); }

/* Each of these takes a list of actions. */

SCENARIO(after_default_stream) {
    run_actions(argument, (circumstance_t){.write = write_late, .end = await_opener});
}

SCENARIO(after_side_stream) {
    run_actions(argument, (circumstance_t){.write = write_late_aside, .end = await_opener});
}

/* Likewise, rank 1 clears its buffer and does not wait. The buffer is old enough to go directly. */
SCENARIO(cleared_late) {
    const buffer_t buffer = allocate(DEVICE, MIB);
    for (int use = 0; use < 6; ++use) round_trip(buffer);
    for (int form = 0; form < 3; ++form) {
        const uint32_t seed = new_seed();
        MPI_Request request = MPI_REQUEST_NULL;
        fill(buffer, rank == 0 ? seed : ~seed);
        if (rank == 0) {
            pass(buffer.data, MIB, MPI_BYTE, 0);
            continue;
        }
        write_late_aside(buffer, 0);
        if (form == 0) pass(buffer.data, MIB, MPI_BYTE, 0);
        if (form == 1) MPI_Irecv(buffer.data, (int)MIB, MPI_BYTE, 0, 0, world, &request);
        if (form == 2) MPI_Recv_init(buffer.data, (int)MIB, MPI_BYTE, 0, 0, world, &request);
        if (form == 2) MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (form == 2) MPI_Request_free(&request);
        await_opener();
        CUDA(cudaDeviceSynchronize());
        expect_pattern(buffer, seed);
    }
    release(buffer);
}

SCENARIO(beside_brief_kernel) {
    run_actions(argument, (circumstance_t){.begin = begin_other_work, .end = await_opener});
}

SCENARIO(beside_default_stream) {
    run_actions(argument, (circumstance_t){.begin = close_default_stream, .end = open_and_drain});
}

SCENARIO(beside_kernel) {
    run_actions(argument, (circumstance_t){.begin = close_side_stream, .end = open_and_drain});
}

SCENARIO(beside_full_gpu) {
    run_actions(argument, (circumstance_t){.begin = fill_gpu, .end = open_and_drain});
}

/* It goes directly, and so by IPC. Both ranks' GPUs are one, and either may do the copy. */
SCENARIO(old_buffer_beside_full_gpu) {
    const buffer_t buffer = allocate(DEVICE, 32 * KIB);
    for (int use = 0; use < 6; ++use) round_trip(buffer);
    for (int sender = 0; sender < 2; ++sender) {
        const uint32_t seed = new_seed();
        if (rank == sender) fill(buffer, seed);
        usleep(1000); /* for the burst to end */
        fill_gpu();
        pass(buffer.data, buffer.size, MPI_BYTE, sender);
        open_and_drain();
        expect_pattern(buffer, seed);
    }
    release(buffer);
}

/* One end is strided, and so has staging. The other goes directly, where stock's peer made it use
 * the host. */
SCENARIO(mixed_beside_full_gpu) {
    const size_t size = 2 * MIB;
    const buffer_t plain[] = {allocate(ASYNC, size), allocate(DEVICE, size)},
                   spread = allocate(DEVICE, 2 * size);
    MPI_Datatype rows;
    MPI_Type_vector(2, (int)size / 2, (int)size, MPI_BYTE, &rows);
    MPI_Type_commit(&rows);
    for (int use = 0; use < 6; ++use) round_trip(plain[1]);
    for (int turn = 0; turn < 8; ++turn) {
        const int sender = turn % 2;
        const buffer_t buffer = rank == 1 ? plain[turn / 2 % 2] : part_of(spread, 0, size / 2);
        const uint32_t seed = new_seed();
        MPI_Request request;
        if (rank == sender) fill(buffer, seed);
        if (turn >= 4) fill_gpu(); /* the first round sets the transport up */
        const int count = rank == 1 ? (int)size : 1;
        const MPI_Datatype type = rank == 1 ? MPI_BYTE : rows;
        if (rank == sender) MPI_Isend(buffer.data, count, type, 1 - rank, 0, world, &request);
        if (rank != sender) MPI_Irecv(buffer.data, count, type, sender, 0, world, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (turn >= 4) open_and_drain();
        expect_pattern(part_of(buffer, 0, size / 2), seed);
    }
    MPI_Type_free(&rows);
    release(plain[0]);
    release(plain[1]);
    release(spread);
}

/* As a job's first scenario, this shows no transport any GPU memory on stock. One rank's kernel
 * waits for the calls, as NCCL's may. */
SCENARIO(first_calls_beside_kernel) {
    enum { ROWS = 64 };
    const kind_t kinds[] = {VMM, DEVICE};
    const int sizes[] = {LONG, 32 * KIB};
    for (size_t turn = 0; turn < 2 * COUNT_OF(sizes) * COUNT_OF(kinds); ++turn) {
        const int size = sizes[turn / 2 % 2], rows = turn % 2 ? 1 : ROWS;
        const buffer_t out = allocate(kinds[turn / 4], 2 * (size_t)size),
                       in = allocate(kinds[turn / 4], 2 * (size_t)size);
        const uint32_t seed = new_seed();
        MPI_Datatype face;
        MPI_Type_create_subarray(2, (int[]){rows, 2 * size / rows}, (int[]){rows, size / rows},
                                 (int[]){0, 0}, MPI_ORDER_C, MPI_BYTE, &face);
        MPI_Type_commit(&face);
        fill(out, seed);
        if (rank == 0) close_side_stream();
        MPI_Sendrecv(out.data, 1, face, 1 - rank, 0, in.data, 1, face, 1 - rank, 0, world,
                     MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, in.data, size, MPI_BYTE, MPI_BAND, world);
        if (rank == 0) open_and_drain();
        expect_pattern(part_of(in, 0, (size_t)(size / rows)), seed);
        MPI_Type_free(&face);
        release(out);
        release(in);
    }
}

SCENARIO(short_warm_up) {
    const buffer_t buffer = allocate(DEVICE, KIB);
    round_trip(buffer);
    release(buffer);
}

/* Stock UCX waits for every stream when it first sees a plain buffer. */
SCENARIO_FOR_KINDS(first_message_waits) {
    const buffer_t buffer = allocate(kind, KIB), expected = allocate(HOST, KIB);
    memset(expected.data, 1, KIB);
    fill(buffer, new_seed());
    if (rank == 0) write_late_aside(buffer, 1);
    pass(buffer.data, KIB, MPI_BYTE, 0);
    if (rank == 0) await_opener();
    expect_bytes(buffer, expected.data);
    release(buffer);
    release(expected);
}

/* UCX passes host memory to and from a peer's GPU through a fragment on its own GPU. */
SCENARIO(host_beside_full_gpu) {
    const buffer_t buffer = allocate(rank == 1 ? HOST : ASYNC, LONG);
    for (int sender = 0; sender < 2; ++sender) {
        const uint32_t seed = new_seed();
        if (rank == sender) fill(buffer, seed);
        fill_gpu();
        MPI_Bcast(buffer.data, (int)buffer.size, MPI_BYTE, sender, world);
        open_and_drain();
        expect_pattern(buffer, seed);
    }
    release(buffer);
}

/* Rank 1 has a receive posted, and its default stream waits until it has made many tests. */
SCENARIO_FOR_KINDS(tests_never_block) {
    const size_t sizes[] = {SHORT, hopping_size()};
    for (size_t at = 0; at < COUNT_OF(sizes); ++at) {
        const buffer_t buffer = allocate(kind, sizes[at]);
        const uint32_t seed = new_seed();
        MPI_Request request;
        MPI_Status status;
        int done = 0, index = 0;
        if (rank == 0) fill(buffer, seed);
        if (rank == 1) {
            MPI_Irecv(buffer.data, (int)buffer.size, MPI_BYTE, 0, 0, world, &request);
            close_default_stream();
        }
        MPI_Barrier(world);
        if (rank == 0) MPI_Isend(buffer.data, (int)buffer.size, MPI_BYTE, 1, 0, world, &request);
        for (int round = 0; rank == 1 && round < 50; ++round) {
            MPI_Request_get_status(request, &done, &status);
            MPI_Test(&request, &done, &status);
            MPI_Testall(1, &request, &done, &status);
            MPI_Testany(1, &request, &index, &done, &status);
            MPI_Testsome(1, &request, &done, &index, &status);
            usleep(500);
        }
        if (rank == 1) open_and_drain();
        MPI_Wait(&request, &status);
        expect_pattern(buffer, seed);
        release(buffer);
    }
}

/* The default stream waits for what the program does once a long MPI_Isend has returned. */
SCENARIO_FOR_KINDS(isend_returns) {
    const buffer_t buffer = allocate(kind, LONG);
    const uint32_t seed = new_seed();
    MPI_Request request;
    if (rank == 0) {
        fill(buffer, seed);
        close_default_stream();
        MPI_Isend(buffer.data, (int)LONG, MPI_BYTE, 1, 0, world, &request);
        open_and_drain();
    } else {
        MPI_Irecv(buffer.data, (int)LONG, MPI_BYTE, 0, 0, world, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_pattern(buffer, seed);
    release(buffer);
}

/* So does MPI_Start. The request is then used beside an idle stream, and beside a busy one again.
 */
SCENARIO_FOR_KINDS(start_returns) {
    const buffer_t buffer = allocate(kind, LONG);
    MPI_Request request;
    if (rank == 0) MPI_Send_init(buffer.data, (int)LONG, MPI_BYTE, 1, 0, world, &request);
    if (rank == 1) MPI_Recv_init(buffer.data, (int)LONG, MPI_BYTE, 0, 0, world, &request);
    for (int round = 0; round < 3; ++round) {
        const uint32_t seed = new_seed();
        const bool is_busy = rank == 0 && round != 1;
        if (rank == 0) fill(buffer, seed);
        if (is_busy) close_default_stream();
        MPI_Start(&request);
        if (is_busy) open_and_drain();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        expect_pattern(buffer, seed);
    }
    MPI_Request_free(&request);
    release(buffer);
}
