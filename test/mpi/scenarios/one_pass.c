/* What the one-pass reduction promises, and what it meets. */
#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "../harness/start.h"
#include "../harness/transfer.h"
#include "../harness/work.h"

enum { USES_TO_GROW_OLD = 12 };

/* Whole numbers, or else such that each order of addition rounds differently. */
static float term(int owner, size_t at, uint32_t seed, bool rounds) {
    const uint32_t bits = ((uint32_t)at + seed + 977U * (uint32_t)owner) * 2654435761U;
    return rounds ? (float)(bits >> 8) / (float)(1 + bits % 1000) : (float)(bits >> 24);
}

static void store_terms(buffer_t buffer, int owner, uint32_t seed, bool rounds) {
    float* terms = (float*)allocate(HOST, buffer.size).data;
    for (size_t at = 0; at < buffer.size / sizeof *terms; ++at)
        terms[at] = term(owner, at, seed, rounds);
    store(buffer, terms);
    free(terms);
}

/* From the first rank to the last. */
static void expect_sums(buffer_t buffer, size_t first, uint32_t seed, bool rounds) {
    float* sums = (float*)allocate(HOST, buffer.size).data;
    for (int owner = 0; owner < ranks; ++owner) {
        for (size_t at = 0; at < buffer.size / sizeof *sums; ++at)
            sums[at] += term(owner, first + at, seed, rounds);
    }
    expect_bytes(buffer, sums);
    free(sums);
}

static void add_up(buffer_t in, buffer_t out, MPI_Comm group) {
    MPI_Allreduce(in.data == out.data ? MPI_IN_PLACE : in.data, out.data,
                  (int)(out.size / sizeof(float)), MPI_FLOAT, MPI_SUM, group);
}

static void expect_allreduce(buffer_t in, buffer_t out, MPI_Comm group, uint32_t seed) {
    store_terms(in, rank, seed, false);
    add_up(in, out, group);
    expect_sums(out, 0, seed, false);
}

/* A buffer that has been reduced so often that it is read where it lies. */
static buffer_t old_buffer(size_t size) {
    const buffer_t buffer = allocate(DEVICE, size), start = part_of(buffer, 0, 256 * KIB);
    for (int use = 0; use < USES_TO_GROW_OLD; ++use) add_up(start, start, world);
    return buffer;
}

/* last-rank:stops or last-rank:dies, as the others enter a reduction. A timer ends the stop. */
SCENARIO(last_rank) {
    const buffer_t buffer = old_buffer(LONG);
    if (rank == ranks - 1) {
        struct sigevent waking = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
        const struct itimerspec each_second = {{1, 0}, {1, 0}};
        timer_t timer;
        REQUIRE(timer_create(CLOCK_MONOTONIC, &waking, &timer) == 0 &&
                    timer_settime(timer, 0, &each_second, NULL) == 0,
                "there is no timer");
        raise(strcmp(argument, "dies") == 0 ? SIGKILL : SIGSTOP);
        timer_delete(timer);
    }
    expect_allreduce(buffer, buffer, world, new_seed());
    release(buffer);
}

SCENARIO(sums_in_rank_order) {
    const size_t sizes[] = {256 * KIB, 2 * MIB + 12};
    for (size_t at = 0; at < COUNT_OF(sizes); ++at) {
        const buffer_t old = old_buffer(LONG), new = allocate(at == 0 ? DEVICE : ASYNC, sizes[at]);
        const buffer_t buffers[] = {part_of(old, 0, sizes[at]), new};
        for (int choice = 0; choice < 4; ++choice) {
            const buffer_t in = buffers[(choice + rank / 2) % 2], out = buffers[choice / 2];
            const bool is_in_place = on_all_ranks(in.data == out.data);
            const uint32_t seed = new_seed();
            const buffer_t other =
                is_in_place || in.data != out.data ? out : buffers[1 - choice / 2];
            store_terms(in, rank, seed, true);
            add_up(in, other, world);
            expect_sums(other, 0, seed, true);
        }
        release(old);
        release(new);
    }
}

/* Longer than the staging that a reduction takes. */
SCENARIO(long_reductions) {
    const size_t part = 62 * MIB / (size_t)ranks / sizeof(float);
    const buffer_t buffer = allocate(ASYNC, part * (size_t)ranks * sizeof(float));
    const uint32_t seed = new_seed();
    expect_allreduce(buffer, buffer, world, seed);
    store_terms(buffer, rank, seed, false);
    MPI_Reduce_scatter_block(MPI_IN_PLACE, buffer.data, (int)part, MPI_FLOAT, MPI_SUM, world);
    expect_sums(part_of(buffer, 0, part * sizeof(float)), part * (size_t)rank, seed, false);
    release(buffer);
}

/* A new buffer often has the address of the last, and a short one its IPC handle too. */
SCENARIO(reduce_replace_send) {
    const size_t sizes[] = {256 * KIB, MIB, MIB, LONG, LONG, 256 * KIB, 2 * MIB + 512, MIB};
    for (size_t at = 0; at < COUNT_OF(sizes); ++at) {
        const buffer_t buffer = old_buffer(sizes[at]);
        allow_more_time();
        exchange(buffer);
        expect_allreduce(buffer, buffer, world, new_seed());
        release(buffer);
    }
}

/* replaced-buffers:all, or else only the last rank replaces its own. */
SCENARIO(replaced_buffers) {
    const bool replaces = rank == ranks - 1 || strcmp(argument, "all") == 0;
    const buffer_t kept = old_buffer(LONG);
    const long before = free_mib();
    for (int round = 0; round < 3; ++round) {
        const buffer_t buffer = replaces ? allocate(DEVICE, 200 * MIB) : kept;
        const buffer_t used = part_of(buffer, 0, 256 * KIB);
        for (int use = 0; use < 100; ++use)
            MPI_Reduce_local(kept.data + MIB, used.data, 1, MPI_INT, MPI_BOR);
        expect_allreduce(part_of(buffer, MIB, 256 * KIB), used, world, new_seed());
        if (replaces) release(buffer);
    }
    MPI_Barrier(world);
    const long taken = before - free_mib();
    REQUIRE(taken < 100, "%ld MiB are still taken", taken);
    release(kept);
}

/* In place, nothing can simply be done again. */
SCENARIO(sums_beside_full_gpu) {
    const buffer_t old = old_buffer(LONG), pooled = allocate(ASYNC, LONG);
    const buffer_t buffers[] = {old, pooled, part_of(old, 0, 256 * KIB),
                                part_of(pooled, 4, 256 * KIB)};
    for (size_t at = 0; at < COUNT_OF(buffers); ++at) {
        const uint32_t seed = new_seed();
        store_terms(buffers[at], rank, seed, true);
        fill_gpu();
        add_up(buffers[at], buffers[at], world);
        open_and_drain();
        expect_sums(buffers[at], 0, seed, true);
    }
    release(old);
    release(pooled);
}

/* Rank 1 cannot come to the reduction until rank 0, which waits there, has moved its message. */
SCENARIO(progress_in_vote) {
    const buffer_t buffer = old_buffer(MIB), message = allocate(HOST, LONG);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) MPI_Irecv(message.data, (int)LONG, MPI_BYTE, 1, 0, world, &request);
    if (rank == 1) MPI_Ssend(message.data, (int)LONG, MPI_BYTE, 0, 0, world);
    expect_allreduce(buffer, buffer, world, new_seed());
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    release(buffer);
    release(message);
}

/* Each rank in turn has host memory. It does not wait for the vote, and so may be calls ahead. */
SCENARIO(one_rank_on_host) {
    const buffer_t on_gpu = old_buffer(256 * KIB), on_host = allocate(HOST, on_gpu.size);
    for (int turn = 0; turn <= 2 * ranks; ++turn) {
        const buffer_t buffer = turn / 2 == rank ? on_host : on_gpu;
        expect_allreduce(buffer, buffer, world, new_seed());
    }
    release(on_gpu);
    release(on_host);
}

static void* reduce_on_new_communicators(void* parent) {
    const buffer_t buffer = allocate(DEVICE, 3 * MIB), used = part_of(buffer, 0, 256 * KIB);
    for (uint32_t round = 0; round < 2 * USES_TO_GROW_OLD; ++round) {
        MPI_Comm group;
        MPI_Comm_dup(*(MPI_Comm*)parent, &group);
        expect_allreduce(part_of(buffer, round % 2 * MIB, used.size), used, group, round);
        MPI_Comm_free(&group);
    }
    release(buffer);
    return NULL;
}

SCENARIO(short_lived_communicators) { reduce_on_new_communicators(&world); }

SCENARIO(reducing_threads) {
    pthread_t threads[3];
    MPI_Comm parents[3];
    for (int at = 0; at < 3; ++at) MPI_Comm_dup(world, &parents[at]);
    for (int at = 0; at < 3; ++at) {
        REQUIRE(pthread_create(&threads[at], NULL, reduce_on_new_communicators, &parents[at]) == 0,
                "no thread");
    }
    for (int at = 0; at < 3; ++at) pthread_join(threads[at], NULL);
    for (int at = 0; at < 3; ++at) MPI_Comm_free(&parents[at]);
}

/* Only rank 0 resets, so the others are left with mappings of its old context. */
SCENARIO(sums_around_reset) {
    for (int round = 0; round < 2; ++round) {
        const buffer_t buffer = old_buffer(LONG);
        expect_allreduce(buffer, buffer, world, new_seed());
        rank == 0 ? reset_device() : release(buffer);
    }
}

/* The kernel leaves these to the MPI, which refuses them. */
SCENARIO(refused_reductions) {
    const buffer_t buffer = old_buffer(MIB);
    const int count = 256 * KIB / sizeof(float);
    char *in = buffer.data, *out = buffer.data + 512 * KIB;
    MPI_Comm group;
    MPI_Comm_dup(world, &group);
    MPI_Comm_set_errhandler(group, MPI_ERRORS_RETURN);
    REQUIRE(MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_BAND, group) != MPI_SUCCESS,
            "it took MPI_BAND");
    REQUIRE(MPI_Reduce(in, out, count, MPI_FLOAT, MPI_SUM, ranks, group) != MPI_SUCCESS,
            "it took the root");
    expect_allreduce(buffer, buffer, group, new_seed());
    MPI_Comm_free(&group);
    release(buffer);
}

static int reduce_once_more(MPI_Comm group, int key, void* buffer, void* state) {
    (void)key, (void)state;
    expect_allreduce(*(buffer_t*)buffer, *(buffer_t*)buffer, group, 1);
    return MPI_SUCCESS;
}

/* The ranks' attributes are deleted in different orders. */
SCENARIO(sums_while_freeing) {
    buffer_t buffer = old_buffer(256 * KIB);
    MPI_Comm group;
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, reduce_once_more, &key, NULL);
    MPI_Comm_dup(world, &group);
    if (rank == 0) MPI_Comm_set_attr(group, key, &buffer);
    expect_allreduce(buffer, buffer, group, new_seed());
    if (rank != 0) MPI_Comm_set_attr(group, key, &buffer);
    MPI_Comm_free(&group);
    MPI_Comm_free_keyval(&key);
    release(buffer);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
SCENARIO(sums_in_second_session) {
    MPI_Session session;
    MPI_Comm group = open_with_all_ranks(&session);
    reduce_on_new_communicators(&group);
    MPI_Comm_free(&group);
    MPI_Session_finalize(&session);
}
#endif
