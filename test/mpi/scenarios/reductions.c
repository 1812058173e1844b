/* Sums over any number of ranks. Each element of the result is right, and nothing else changes. */
#include "../harness/job.h"

enum { MARGIN = 16, UNTOUCHED = -7 };

/* The sum of what ranks `first` to `last` have, from element `offset` on, and then a margin. */
static int* sums(int first, int last, int offset, int count) {
    int* values = (int*)allocate(HOST, (size_t)(count + MARGIN) * sizeof(int)).data;
    for (int at = 0; at < count; ++at) {
        for (int one = first; one <= last; ++one) values[at] += (one + 1) * (offset + at + 3) + one;
    }
    for (int at = count; at < count + MARGIN; ++at) values[at] = UNTOUCHED;
    return values;
}

/* What one rank has. */
static buffer_t operand(kind_t kind, int owner, int count) {
    const buffer_t buffer = allocate(kind, (size_t)(count + MARGIN) * sizeof(int));
    int* values = sums(owner, owner, 0, count);
    store(buffer, values);
    free(values);
    return buffer;
}

/* Takes both. */
static void expect_and_release(buffer_t buffer, int* expected) {
    expect_bytes(buffer, expected);
    free(expected);
    release(buffer);
}

/* `call` returns what it should have left in `out`, which starts as a further rank's operand. */
static void reduce_with(int* (*call)(const void* in, void* out, int count), kind_t kind) {
    const int counts[] = {1, 4096, 100003};
    for (size_t at = 0; at < COUNT_OF(counts); ++at) {
        const int count = counts[at];
        const buffer_t in = operand(kind, rank, count * ranks), out = operand(kind, ranks, count);
        expect_and_release(out, call(in.data, out.data, count));
        expect_and_release(in, sums(rank, rank, 0, count * ranks));
    }
}

#define REDUCTION(name)                                            \
    static int* call_##name(const void* in, void* out, int count); \
    SCENARIO_FOR_KINDS(name) { reduce_with(call_##name, kind); }   \
    static int* call_##name(const void* in, void* out, int count)

REDUCTION(allreduce) {
    MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, world);
    return sums(0, ranks - 1, 0, count);
}

REDUCTION(iallreduce) {
    MPI_Request request;
    MPI_Iallreduce(in, out, count, MPI_INT, MPI_SUM, world, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return sums(0, ranks - 1, 0, count);
}

REDUCTION(reduce) {
    MPI_Reduce(in, rank == 0 ? out : NULL, count, MPI_INT, MPI_SUM, 0, world);
    return rank == 0 ? sums(0, ranks - 1, 0, count) : sums(ranks, ranks, 0, count);
}

REDUCTION(reduce_scatter_block) {
    MPI_Reduce_scatter_block(in, out, count, MPI_INT, MPI_SUM, world);
    return sums(0, ranks - 1, rank * count, count);
}

REDUCTION(scan) {
    MPI_Scan(in, out, count, MPI_INT, MPI_SUM, world);
    return sums(0, rank, 0, count);
}

SCENARIO_FOR_KINDS(allreduce_in_place) {
    const int count = 4096;
    const buffer_t buffer = operand(kind, rank, count);
    MPI_Allreduce(MPI_IN_PLACE, buffer.data, count, MPI_INT, MPI_SUM, world);
    expect_and_release(buffer, sums(0, ranks - 1, 0, count));
}

SCENARIO_FOR_KINDS(reduce_local) {
    const int count = 4096;
    const buffer_t in = operand(kind, 0, count), out = operand(kind, 1, count);
    MPI_Reduce_local(in.data, out.data, count, MPI_INT, MPI_SUM);
    expect_and_release(out, sums(0, 1, 0, count));
    expect_and_release(in, sums(0, 0, 0, count));
}

/* Into the MPI's own memory, on two ranks. */
SCENARIO_FOR_KINDS(accumulate) {
    const int count = 4096;
    const buffer_t in = operand(kind, rank, count);
    buffer_t exposed = {HOST, NULL, in.size};
    MPI_Win window;
    MPI_Win_allocate((MPI_Aint)in.size, sizeof(int), MPI_INFO_NULL, world, &exposed.data, &window);
    int *own = sums(rank, rank, 0, count), *both = sums(0, 1, 0, count);
    store(exposed, own);
    MPI_Win_fence(0, window);
    MPI_Accumulate(in.data, count, MPI_INT, 1 - rank, 0, count, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(0, window);
    expect_bytes(exposed, both);
    free(both);
    MPI_Win_free(&window);
    expect_and_release(in, own);
}
