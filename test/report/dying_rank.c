/*
 * Two ranks, which make MPI calls and check their results:
 *
 *     dying_rank CALL MEMORY [CALL MEMORY]...
 *
 * MEMORY is device, managed or host. The call `abort` ends the job.
 */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

enum { kCount = 4096, kHalf = kCount / 2, kBytes = kCount * sizeof(int) };

static int rank;

static int is(const char* word, const char* name) { return strcmp(word, name) == 0; }

static void copy(void* to, const void* from) {
    CU(cuMemcpy, (void*, const void*, size_t), to, from, kBytes);
    CU(cuStreamSynchronize, (void*), NULL);
}

/* Each element is this rank's number plus one. */
static int* filled_buffer(const char* memory) {
    int values[kCount];
    for (int at = 0; at < kCount; ++at) values[at] = rank + 1;
    if (is(memory, "host")) return memcpy(malloc(kBytes), values, kBytes);
    int* buffer = is(memory, "managed") ? allocate_managed(kBytes) : allocate(kBytes);
    copy(buffer, values);
    return buffer;
}

static void expect_halves(const int* buffer, const char* memory, int first, int second) {
    int values[kCount];
    if (is(memory, "device")) {
        copy(values, buffer);
    } else {
        memcpy(values, buffer, kBytes);
    }
    for (int at = 0; at < kCount; ++at) {
        check_result(values[at] != (at < kHalf ? first : second), "comparing the result");
    }
}

static void accumulate(const int* origin) {
    MPI_Win window;
    int* sums = NULL;
    MPI_Win_allocate(kBytes, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &sums, &window);
    for (int at = 0; at < kCount; ++at) sums[at] = rank + 1;
    MPI_Win_fence(0, window);
    MPI_Accumulate(origin, kCount, MPI_INT, 1 - rank, 0, kCount, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(0, window);
    expect_halves(sums, "host", 3, 3);
    MPI_Win_free(&window);
}

static void make_call(const char* call, const char* memory) {
    int* in = filled_buffer(memory);
    int* out = filled_buffer(memory);
    MPI_Barrier(MPI_COMM_WORLD);
    if (is(call, "abort")) {
        if (rank == 0) MPI_Abort(MPI_COMM_WORLD, 7);
        sleep(60);
    } else if (is(call, "accumulate")) {
        accumulate(in);
    } else if (is(call, "iallreduce")) {
        MPI_Request request;
        MPI_Iallreduce(in, out, kCount, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        expect_halves(out, memory, 3, 3);
    } else if (is(call, "allreduce")) {
        MPI_Allreduce(in, out, kCount, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        expect_halves(out, memory, 3, 3);
    } else if (is(call, "reduce-local")) {
        MPI_Reduce_local(in, out, kCount, MPI_INT, MPI_SUM);
        expect_halves(out, memory, 2 * (rank + 1), 2 * (rank + 1));
    } else {
        check_result(!is(call, "alltoall"), "reading the call's name");
        MPI_Alltoall(in, kHalf, MPI_INT, out, kHalf, MPI_INT, MPI_COMM_WORLD);
        expect_halves(out, memory, 1, 2);
    }
}

int main(int argc, char** argv) {
    enter_context();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int at = 1; at + 1 < argc; at += 2) make_call(argv[at], argv[at + 1]);
    return MPI_Finalize();
}
