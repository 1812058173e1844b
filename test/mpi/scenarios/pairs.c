/* Routing where two features meet. A call that waits when it must not never ends. */
#include <pthread.h>
#include <unistd.h>

#include "../harness/actions.h"
#include "../harness/start.h"

static MPI_Datatype every_other(size_t size, int block) {
    MPI_Datatype type;
    MPI_Type_vector((int)(size / 2 / (size_t)block), block, 2 * block, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* A thread keeps the default stream busy, with work of which each piece ends soon. */

static pthread_t feeder;
static bool is_fed;
static gate_t fed_gate;

enum { AHEAD = 25 };

static void queue_work(uint32_t number) {
    CUDA(ENTRY(cuStreamWaitValue32)(NULL, (CUdeviceptr)fed_gate.flag, number, 0));
}

static void* feed(void* unused) {
    uint32_t number = 1;
    start_cuda();
    for (; __atomic_load_n(&is_fed, __ATOMIC_ACQUIRE); ++number) {
        queue_work(number + AHEAD);
        __atomic_store_n(fed_gate.flag, number, __ATOMIC_RELEASE);
        usleep(1000);
    }
    __atomic_store_n(fed_gate.flag, number + AHEAD, __ATOMIC_RELEASE);
    return unused;
}

static void start_feeding(void) {
    fed_gate = new_gate();
    for (uint32_t number = 1; number <= AHEAD; ++number) queue_work(number);
    is_fed = true;
    REQUIRE(pthread_create(&feeder, NULL, feed, NULL) == 0, "no thread");
}

static void stop_feeding(void) {
    __atomic_store_n(&is_fed, false, __ATOMIC_RELEASE);
    pthread_join(feeder, NULL);
    CUDA(cudaDeviceSynchronize());
}

/* Takes a list of actions. */
SCENARIO(beside_endless_work) {
    run_actions(argument, (circumstance_t){.begin = start_feeding, .end = stop_feeding});
}

SCENARIO_FOR_KINDS(tests_beside_endless_work) {
    const buffer_t buffer = allocate(kind, 256 * KIB);
    const uint32_t seed = new_seed();
    if (rank == 0) {
        fill(buffer, seed);
        MPI_Send(buffer.data, (int)buffer.size, MPI_BYTE, 1, 0, world);
    } else {
        MPI_Request request;
        start_feeding();
        MPI_Irecv(buffer.data, (int)buffer.size, MPI_BYTE, 0, 0, world, &request);
        for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        stop_feeding();
    }
    expect_pattern(buffer, seed);
    release(buffer);
}

/* A receive that writes nothing has no reason to wait for the default stream. */
SCENARIO_FOR_KINDS(empty_receives_beside_default_stream) {
    const buffer_t buffer = allocate(kind, 4 * KIB);
    const uint32_t seed = new_seed();
    MPI_Datatype type = every_other(KIB, 256);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    fill(buffer, seed);
    MPI_Sendrecv(buffer.data, 1, type, 1 - rank, 0, buffer.data + KIB, 1, type, 1 - rank, 0, world,
                 MPI_STATUS_IGNORE);
    fill(buffer, seed);
    const gate_t gate = close_gate(NULL);
    for (int tag = 0; tag < 2; ++tag)
        MPI_Irecv(buffer.data + tag * KIB, 1, type, 1 - rank, tag, world, &requests[tag]);
    MPI_Cancel(&requests[0]);
    MPI_Send(NULL, 0, MPI_BYTE, 1 - rank, 1, world);
    for (int done = 0; !done;) MPI_Testall(2, requests, &done, statuses);
    open_gate(gate);
    int is_cancelled = 0;
    MPI_Test_cancelled(&statuses[0], &is_cancelled);
    REQUIRE(is_cancelled, "the receive was not cancelled");
    expect_pattern(buffer, seed);
    MPI_Type_free(&type);
    release(buffer);
}

/* Tests leave no growing queue of work behind a busy stream. */
SCENARIO_FOR_KINDS(many_tests_beside_default_stream) {
    const buffer_t buffer = allocate(kind, 4 * KIB);
    MPI_Datatype type = every_other(buffer.size, 256);
    MPI_Request request;
    const gate_t gate = close_gate(NULL);
    MPI_Irecv(buffer.data, 1, type, 1 - rank, 0, world, &request);
    const uint64_t before = calls_of("cuEventRecord");
    for (int round = 0, done = 0; round < 100000; ++round)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    REQUIRE(calls_of("cuEventRecord") - before < 10, "the tests queued work");
    open_gate(gate);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
    release(buffer);
}

static void* open_when_told(void* gates) {
    const gate_t* both = gates;
    while (*both[0].flag == 0) usleep(100);
    open_gate(both[1]);
    return NULL;
}

/* Rank 0's default stream waits until rank 1 has a host message, which moves only in rank 0's
 * calls.
 */
SCENARIO_FOR_KINDS(progress_beside_default_stream) {
    const buffer_t buffer = allocate(kind, LONG), host = allocate(HOST, LONG);
    MPI_Datatype type = every_other(LONG, 512 * KIB), host_type = every_other(LONG, 64);
    gate_t gates[2];
    MPI_Win window;
    MPI_Aint size = 0;
    int unit = 0;
    MPI_Win_allocate_shared(64, 1, MPI_INFO_NULL, world, (void*)&gates[0].flag, &window);
    MPI_Win_shared_query(window, 0, &size, &unit, (void*)&gates[0].flag);
    *gates[0].flag = 0;
    MPI_Barrier(world);
    if (rank == 0) {
        MPI_Request request;
        pthread_t opener;
        gates[1] = close_gate(NULL);
        REQUIRE(pthread_create(&opener, NULL, open_when_told, gates) == 0, "no thread");
        MPI_Isend(host.data, 1, host_type, 1, 0, world, &request);
        MPI_Send(buffer.data, 1, type, 1, 1, world);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        pthread_join(opener, NULL);
    } else {
        MPI_Recv(host.data, 1, host_type, 0, 0, world, MPI_STATUS_IGNORE);
        open_gate(gates[0]);
        MPI_Recv(buffer.data, 1, type, 0, 1, world, MPI_STATUS_IGNORE);
    }
    MPI_Win_free(&window);
    MPI_Type_free(&type);
    MPI_Type_free(&host_type);
    release(host);
    release(buffer);
}

/* Freed requests, and the calls that wait for them */

static void exchange_and_free(buffer_t out, buffer_t in, MPI_Comm communicator) {
    MPI_Request request;
    MPI_Irecv(in.data, (int)in.size, MPI_BYTE, 1 - rank, 0, communicator, &request);
    MPI_Request_free(&request);
    MPI_Isend(out.data, (int)out.size, MPI_BYTE, 1 - rank, 0, communicator, &request);
    MPI_Request_free(&request);
}

SCENARIO_FOR_KINDS(freed_before_disconnect) {
    const buffer_t out = allocate(kind, KIB), in = allocate(kind, KIB);
    const uint32_t seed = new_seed();
    MPI_Comm own;
    fill(out, seed);
    MPI_Comm_dup(world, &own);
    exchange_and_free(out, in, own);
    MPI_Comm_disconnect(&own);
    expect_pattern(in, seed);
    release(out);
    release(in);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
/* No call that completes anything comes between the messages and the session's end. */
SCENARIO_FOR_KINDS(freed_before_session_ends) {
    const buffer_t out = allocate(kind, KIB), in = allocate(kind, KIB);
    const uint32_t seed = new_seed();
    MPI_Session session;
    MPI_Comm own = open_with_all_ranks(&session);
    MPI_Request request;
    fill(out, seed);
    MPI_Sendrecv(out.data, KIB, MPI_BYTE, 1 - rank, 0, in.data, KIB, MPI_BYTE, 1 - rank, 0, own,
                 MPI_STATUS_IGNORE);
    fill(in, ~seed);
    MPI_Isend(out.data, KIB, MPI_BYTE, 1 - rank, 0, own, &request);
    MPI_Request_free(&request);
    MPI_Probe(1 - rank, 0, own, MPI_STATUS_IGNORE);
    MPI_Irecv(in.data, KIB, MPI_BYTE, 1 - rank, 0, own, &request);
    MPI_Request_free(&request);
    MPI_Comm_free(&own);
    MPI_Session_finalize(&session);
    expect_pattern(in, seed);
    release(out);
    release(in);
}
#endif

/* The request is made while the pages are on the CPU. The suite reads its way from the log. */
SCENARIO(persistent_managed) {
    const size_t sizes[] = {KIB, LONG};
    for (size_t at = 0; at < COUNT_OF(sizes); ++at) {
        const buffer_t buffer = allocate(MANAGED, sizes[at]);
        MPI_Request request;
        memset(buffer.data, 0, buffer.size);
        if (rank == 0)
            MPI_Send_init(buffer.data, (int)buffer.size, MPI_BYTE, 1, 0, world, &request);
        if (rank == 1)
            MPI_Recv_init(buffer.data, (int)buffer.size, MPI_BYTE, 0, 0, world, &request);
        for (int round = 0; round < 3; ++round) {
            const uint32_t seed = new_seed();
            if (rank == 0) fill(buffer, seed);
            MPI_Start(&request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            expect_pattern(buffer, seed);
        }
        MPI_Request_free(&request);
        release(buffer);
    }
}

/* A kernel would have the page that the short message fills, and the CPU has touched the others.
 * The suite reads the way from the log. */
SCENARIO(oversized_managed_receive) {
    const buffer_t room = allocate(MANAGED, LONG), message = allocate(HOST, KIB);
    const uint32_t seed = new_seed();
    memset(room.data + MIB, 0, room.size - MIB);
    fill(message, seed);
    MPI_Sendrecv(message.data, KIB, MPI_BYTE, 1 - rank, 0, room.data, (int)room.size, MPI_BYTE,
                 1 - rank, 0, world, MPI_STATUS_IGNORE);
    expect_pattern(part_of(room, 0, KIB), seed);
    release(message);
    release(room);
}

/* One-sided calls */

static uint64_t allocations(void) { return calls_of("cuMemAlloc_v2") + calls_of("cuMemHostAlloc"); }

/* A program that waits for its requests need never flush. */
SCENARIO_FOR_KINDS(requests_without_flush) {
    const buffer_t buffer = allocate(kind, MIB);
    const uint32_t seed = new_seed();
    const buffer_t exposed = allocate(HOST, buffer.size);
    MPI_Win window;
    fill(exposed, seed);
    MPI_Win_create(exposed.data, (MPI_Aint)exposed.size, 1, MPI_INFO_NULL, world, &window);
    MPI_Barrier(world);
    MPI_Win_lock_all(0, window);
    uint64_t before = 0;
    for (int round = 0; round < 80; ++round) {
        const int count = (int)(buffer.size / sizeof(int));
        MPI_Request request;
        MPI_Rget_accumulate(NULL, 0, MPI_INT, buffer.data, count, MPI_INT, 1 - rank, 0, count,
                            MPI_INT, MPI_NO_OP, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (round == 0) before = allocations();
    }
    REQUIRE(allocations() == before, "the staging grew");
    expect_pattern(buffer, seed);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    release(exposed);
    release(buffer);
}

static void* open_soon(void* gate) {
    usleep(50 * 1000);
    open_gate(*(gate_t*)gate);
    return NULL;
}

/* Rank 1 gets two rows into its own window, and rank 0 reads them there after the next fence. The
 * pages between the rows are never touched, so managed memory counts as being on the GPU. */
SCENARIO_FOR_KINDS(get_into_window) {
    enum { ROW = 256 };
    const buffer_t exposed = allocate(kind, 8 * MIB), found = allocate(HOST, ROW);
    const uint32_t seed = new_seed();
    MPI_Datatype rows;
    MPI_Win window;
    pthread_t opener;
    MPI_Type_vector(2, ROW, (int)exposed.size - ROW, MPI_BYTE, &rows);
    MPI_Type_commit(&rows);
    if (rank == 0) fill(part_of(exposed, 0, 2 * ROW), seed);
    MPI_Win_create(exposed.data, (MPI_Aint)exposed.size, 1, MPI_INFO_NULL, world, &window);
    MPI_Win_fence(0, window);
    gate_t gate = close_gate(NULL);
    if (rank == 0) open_gate(gate);
    REQUIRE(pthread_create(&opener, NULL, open_soon, &gate) == 0, "no thread");
    if (rank == 1) MPI_Get(exposed.data, 1, rows, 0, 0, 2 * ROW, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Get(found.data, ROW, MPI_BYTE, 1, 0, ROW, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    if (rank == 0) expect_pattern(found, seed);
    pthread_join(opener, NULL);
    MPI_Win_free(&window);
    MPI_Type_free(&rows);
    release(found);
    release(exposed);
}

/* Collectives */

/* The default stream waits for what the program does once the call has returned. */
SCENARIO(managed_reduction_returns) {
    enum { COUNT = 256 * KIB };
    const buffer_t buffer = allocate(MANAGED, 2 * COUNT * sizeof(int));
    int *const out = (int*)buffer.data, *const in = out + COUNT;
    MPI_Request request;
    for (int at = 0; at < COUNT; ++at) out[at] = at + rank;
    const gate_t gate = close_gate(NULL);
    MPI_Iallreduce(out, in, COUNT, MPI_INT, MPI_SUM, world, &request);
    open_gate(gate);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int at = 0; at < COUNT; ++at) REQUIRE(in[at] == 2 * at + 1, "wrong sum at %d", at);
    release(buffer);
}

static void send_beside_null_neighbours(kind_t kind, int count, int place) {
    const buffer_t out = allocate(kind, KIB), in = allocate(kind, KIB);
    const uint32_t seed = new_seed();
    int counts[4] = {count, count, count, count}, sent_at[4] = {place, place, place, place};
    int received_counts[4] = {0}, received_at[4] = {0};
    const int peer = 3 - rank;
    MPI_Comm line;
    MPI_Cart_create(world, 2, (int[]){1, 2}, (int[]){0, 0}, 0, &line);
    counts[peer] = received_counts[peer] = (int)KIB;
    sent_at[peer] = 0;
    fill(out, seed);
    MPI_Neighbor_alltoallv(out.data, counts, sent_at, MPI_BYTE, in.data, received_counts,
                           received_at, MPI_BYTE, line);
    expect_pattern(in, seed);
    MPI_Comm_free(&line);
    release(out);
    release(in);
}

/* What is meant for a neighbour that does not exist is never read, wherever it would lie. */
SCENARIO_FOR_KINDS(null_neighbours) { send_beside_null_neighbours(kind, KIB, 2 * MIB); }

/* Laid end to end, the parts would need displacements that no int holds. */
SCENARIO_FOR_KINDS(long_parts) { send_beside_null_neighbours(kind, 1 << 30, 0); }

/* A collective keeps its datatype, which UCX packs on the CPU even if its bytes are in one piece.
 */
SCENARIO(broadcast_of_one_block) {
    const size_t size = 256 * KIB;
    const buffer_t buffer = allocate(DEVICE, 2 * size), block = part_of(buffer, size, size);
    const uint32_t seed = new_seed();
    MPI_Datatype type;
    MPI_Type_create_subarray(1, (int[]){2 * (int)size}, (int[]){(int)size}, (int[]){(int)size},
                             MPI_ORDER_C, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    if (rank == 0) fill(block, seed);
    MPI_Bcast(buffer.data, 1, type, 0, world);
    expect_pattern(block, seed);
    MPI_Type_free(&type);
    release(buffer);
}
