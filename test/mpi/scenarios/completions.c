/* Every completion is seen, exactly once, whatever the handles are and however late it comes. */
#include <pthread.h>

#include "../harness/transfer.h"
#include "../property/case.h"

/* Sends that are complete at once may all get one handle, and so may calls to MPI_PROC_NULL. */
SCENARIO_FOR_KINDS(shared_handles) {
    enum { MESSAGES = 40, EACH = 4 };
    const buffer_t out = allocate(kind, MESSAGES * SHORT), in = allocate(kind, MESSAGES * SHORT);
    const buffer_t untouched = allocate(kind, MESSAGES * SHORT);
    const uint32_t seed = new_seed(), other_seed = new_seed();
    MPI_Request requests[MESSAGES * EACH], *next = requests;
    fill(out, seed);
    fill(untouched, other_seed);
    for (size_t at = 0; at < out.size; at += SHORT) {
        MPI_Isend(out.data + at, SHORT, MPI_BYTE, 1 - rank, 0, world, next++);
        MPI_Isend(out.data + at, SHORT, MPI_BYTE, MPI_PROC_NULL, 0, world, next++);
    }
    MPI_Barrier(world); /* so the receives may be complete at once too */
    for (size_t at = 0; at < in.size; at += SHORT) {
        MPI_Irecv(untouched.data + at, SHORT, MPI_BYTE, MPI_PROC_NULL, 0, world, next++);
        MPI_Irecv(in.data + at, SHORT, MPI_BYTE, 1 - rank, 0, world, next++);
    }
    const size_t count = (size_t)(next - requests);
    for (size_t at = 0; at < count; ++at) {
        MPI_Request moved = requests[at * 7 % count];
        MPI_Wait(&moved, MPI_STATUS_IGNORE);
    }
    expect_pattern(in, seed);
    expect_pattern(untouched, other_seed);
    release(out);
    release(in);
    release(untouched);
}

/* The last calls of a job may come from MPI_Finalize, in a callback of MPI_COMM_SELF. */

static buffer_t posted_early, freed_late;
static MPI_Request early_request;
enum { EARLY = 1, LATE };

static int at_finalize(MPI_Comm self, int key, void* value, void* state) {
    (void)self, (void)key, (void)value, (void)state;
    const buffer_t out = allocate(ASYNC, posted_early.size);
    MPI_Request request;
    fill(out, EARLY);
    MPI_Send(out.data, (int)out.size, MPI_BYTE, 1 - rank, EARLY, world);
    MPI_Wait(&early_request, MPI_STATUS_IGNORE);
    expect_pattern(posted_early, EARLY);

    /* No completing call follows this message's arrival, unless it came early. */
    fill(out, LATE);
    MPI_Irecv(freed_late.data, (int)freed_late.size, MPI_BYTE, 1 - rank, LATE, world, &request);
    MPI_Request_free(&request);
    MPI_Ssend(out.data, (int)freed_late.size, MPI_BYTE, 1 - rank, LATE, world);
    MPI_Send(NULL, 0, MPI_BYTE, 1 - rank, LATE, world);
    MPI_Probe(1 - rank, LATE, world, MPI_STATUS_IGNORE);
    MPI_Irecv(NULL, 0, MPI_BYTE, 1 - rank, LATE, world, &request);
    MPI_Request_free(&request);
    return MPI_SUCCESS;
}

/* Put it first, so that its callback is the first to be set, and so the last to run. */
SCENARIO(calls_in_finalize) {
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    posted_early = allocate(ASYNC, 256 * KIB);
    freed_late = allocate(ASYNC, 64);
}

/* Put it last. */
SCENARIO(post_for_finalize) {
    MPI_Irecv(posted_early.data, (int)posted_early.size, MPI_BYTE, 1 - rank, EARLY, world,
              &early_request);
}

AFTER_MPI(calls_in_finalize) { expect_pattern(freed_late, LATE); }

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
/* A partitioned request passes through, in one array with a request that hops. */
SCENARIO(partitioned) {
    enum { PARTS = 4 };
    const buffer_t host = allocate(HOST, PARTS * KIB), gpu = allocate(ASYNC, 256 * KIB);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    if (rank == 0) {
        MPI_Psend_init(host.data, PARTS, KIB, MPI_BYTE, 1, 1, world, MPI_INFO_NULL, &requests[0]);
        MPI_Send_init(gpu.data, (int)gpu.size, MPI_BYTE, 1, 2, world, &requests[1]);
    } else {
        MPI_Precv_init(host.data, PARTS, KIB, MPI_BYTE, 0, 1, world, MPI_INFO_NULL, &requests[0]);
        MPI_Recv_init(gpu.data, (int)gpu.size, MPI_BYTE, 0, 2, world, &requests[1]);
    }
    for (int round = 0; round < 2; ++round) {
        const uint32_t seed = new_seed();
        if (rank == 0) fill(gpu, seed);
        MPI_Startall(2, requests);
        if (rank == 0) fill(host, seed);
        if (rank == 0) MPI_Pready_range(0, PARTS - 1, requests[0]);
        MPI_Waitall(2, requests, statuses);
        expect_pattern(host, seed);
        expect_pattern(gpu, seed);
    }
    for (int at = 0; at < 2; ++at) MPI_Request_free(&requests[at]);
    release(host);
    release(gpu);
}
#endif

/* Threads */

void random_messages_case(void), random_restarts_case(void), random_exchanges_case(void),
    random_collectives_case(void);

typedef struct {
    pthread_t thread;
    void (*property)(void);
    const char* cases;
    communicators_t communicators;
} worker_t;

static void* work(void* argument) {
    const worker_t* worker = argument;
    comm = worker->communicators;
    start_cuda();
    run_cases(worker->cases, worker->property);
    return NULL;
}

/* random-threads:CASES runs several properties at once. Needs threads:multiple. */
SCENARIO(random_threads) {
    worker_t workers[] = {{.property = random_messages_case},
                          {.property = random_restarts_case},
                          {.property = random_exchanges_case},
                          {.property = random_collectives_case}};
    for (size_t at = 0; at < COUNT_OF(workers); ++at) {
        workers[at].cases = argument;
        workers[at].communicators = new_communicators();
        REQUIRE(pthread_create(&workers[at].thread, NULL, work, &workers[at]) == 0, "no thread");
    }
    for (size_t at = 0; at < COUNT_OF(workers); ++at) pthread_join(workers[at].thread, NULL);
}

static void* wait_for(void* request) {
    MPI_Wait(request, MPI_STATUS_IGNORE);
    return NULL;
}

/* One thread posts a receive, and another, which has no context, completes it. */
SCENARIO_FOR_KINDS(completed_elsewhere) {
    const buffer_t buffer = allocate(kind, 256 * KIB);
    const uint32_t seed = new_seed();
    MPI_Request request;
    if (rank == 0) fill(buffer, seed);
    if (rank == 0) pass(buffer.data, buffer.size, MPI_BYTE, 0);
    if (rank == 1) MPI_Irecv(buffer.data, (int)buffer.size, MPI_BYTE, 0, 0, world, &request);
    if (rank == 1) on_a_new_thread(wait_for, &request);
    expect_pattern(buffer, seed);
    release(buffer);
}
