/* What staging may take, and what happens when it can get nothing. */
#include <execinfo.h>
#include <stdio.h>
#include <unistd.h>

#include "../harness/actions.h"
#include "../harness/transfer.h"

static void nothing(void) {}

/* actions:LIST */
SCENARIO(actions) { run_actions(argument, (circumstance_t){.end = nothing}); }

SCENARIO(agree) { agree_on_ipc(); }

/* A peer that had mapped these buffers would keep them from being freed. */
SCENARIO(growing_buffers) {
    const int part = 2 * MIB, counts[] = {part, part}, starts[] = {0, part};
    const buffer_t in = allocate(DEVICE, 2 * (size_t)part);
    const long before = free_mib();
    for (size_t size = 128 * MIB; size < 640 * MIB; size += 64 * MIB) {
        const buffer_t out = allocate(DEVICE, size);
        const uint32_t seed = new_seed();
        fill(part_of(out, (size_t)starts[1 - rank], (size_t)part), seed);
        MPI_Alltoallv(out.data, counts, starts, MPI_BYTE, in.data, counts, starts, MPI_BYTE, world);
        expect_pattern(part_of(in, (size_t)starts[1 - rank], (size_t)part), seed);
        release(out);
    }
    const long taken = before - free_mib();
    REQUIRE(taken < 256, "%ld MiB are still taken", taken);
    release(in);
}

/* Returns how many MiB of the GPU went while all the messages were posted, or afterwards. */
static long taken_by_messages(int count) {
    const buffer_t all = allocate(ASYNC, (size_t)count * MIB);
    const uint32_t seed = new_seed();
    MPI_Request requests[count];
    MPI_Status statuses[count];
    if (rank == 0) fill(all, seed);
    const long before = free_mib();
    for (int at = 0; at < count; ++at) {
        char* message = all.data + (size_t)at * MIB;
        if (rank == 0) MPI_Isend(message, MIB, MPI_BYTE, 1, at, world, &requests[at]);
        if (rank == 1) MPI_Irecv(message, MIB, MPI_BYTE, 0, at, world, &requests[at]);
    }
    const long taken = before - free_mib();
    MPI_Waitall(count, requests, statuses);
    expect_pattern(all, seed);
    release(all);
    return taken;
}

/* What the transports may take for themselves, if UCX is told to take little. */
enum { TRANSPORTS_MIB = 12 };

/* within-limit:MIB, which the job was given as its limit. */
SCENARIO(within_limit) {
    const int limit = atoi(argument);
    agree_on_ipc();
    const long taken = taken_by_messages(limit + 24);
    REQUIRE(taken <= ranks * limit + TRANSPORTS_MIB, "%ld MiB were taken", taken);
}

/* It must come before anything that hops. Only the simulation's memory is small enough to fill. */
SCENARIO(nearly_full_gpu) {
    const long room = 100, mib = free_mib();
    const buffer_t most = allocate(DEVICE, rank == 0 ? (size_t)(mib - room) * MIB : MIB);
    const long taken = taken_by_messages(8);
    REQUIRE(taken <= TRANSPORTS_MIB, "%ld MiB were taken", taken);
    release(most);
}

static long resident_mib(void) {
    long pages = 0;
    FILE* file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fscanf(file, "%*d %ld", &pages) == 1, "/proc is missing");
    fclose(file);
    return pages * getpagesize() / (long)MIB;
}

/* For a job with a small limit: receives of 1 GiB that get a few bytes cost only those. */
SCENARIO(oversized_receives) {
    enum { RECEIVES = 3 };
    const size_t room = 1024 * MIB;
    const buffer_t all = allocate(DEVICE, rank == 1 ? RECEIVES * room : RECEIVES * SHORT);
    const long before = resident_mib();
    MPI_Request requests[RECEIVES];
    MPI_Status statuses[RECEIVES];
    for (uint32_t at = 0; at < RECEIVES; ++at) {
        const buffer_t message = part_of(all, at * all.size / RECEIVES, SHORT);
        fill(message, rank == 0 ? at + 1 : 0);
        if (rank == 0) MPI_Isend(message.data, SHORT, MPI_BYTE, 1, 0, world, &requests[at]);
        if (rank == 1) MPI_Irecv(message.data, (int)room, MPI_BYTE, 0, 0, world, &requests[at]);
    }
    const long when_posted = resident_mib();
    MPI_Waitall(RECEIVES, requests, statuses);
    for (uint32_t at = 0; at < RECEIVES; ++at) {
        expect_pattern(part_of(all, at * all.size / RECEIVES, SHORT), at + 1);
    }
    REQUIRE(when_posted - before < 256 && resident_mib() - before < 256, "the room was committed");
    release(all);
}

/* Allocations that fail */

static int refusals;

/* Whether the nearest caller beyond the driver and its hooks is the library for MPI. */
static bool is_called_by_memlocus(void) {
    void* frames[32];
    const int count = backtrace(frames, COUNT_OF(frames));
    bool in_driver = false;
    for (int at = 0; at < count; ++at) {
        Dl_info found;
        if (!dladdr(frames[at], &found) || strstr(found.dli_fname, "/libmemlocus.so")) continue;
        const bool is_driver = strstr(found.dli_fname, "/libcuda.so");
        if (in_driver && !is_driver) return strstr(found.dli_fname, "/libmemlocus-mpi.so");
        in_driver = is_driver;
    }
    return false;
}

static void refuse_memlocus(void* entry) {
    SIM(before)(entry, refuse_memlocus, entry);
    if (!is_called_by_memlocus()) return;
    SIM(fail)(entry, 1, cudaErrorMemoryAllocation);
    ++refusals;
}

/* refusing:ENTRY. From now on the simulated driver refuses that call, but only to memlocus. */
BEFORE_MPI(refusing) {
    char* entry = strdup(argument);
    SIM(before)(entry, refuse_memlocus, entry);
}

AFTER_MPI(refusing) { REQUIRE(refusals > 0, "memlocus never made the call"); }

/* Contexts */

/* Staging goes with its context, and the next one gets its own. */
SCENARIO(actions_around_reset) {
    actions(argument);
    reset_device();
    actions(argument);
}

static void* current_context(void) {
    void* context = NULL;
    CUDA(ENTRY_TAKING(cuCtxGetCurrent, void**)(&context));
    return context;
}

static void* pass_and_keep_context(void* argument) {
    void* before = current_context();
    round_trip(*(buffer_t*)argument);
    REQUIRE(current_context() == before, "a message changed the thread's context");
    return NULL;
}

/* On a thread without a context; and then with the other GPU's, which nothing has made before. */
SCENARIO_FOR_KINDS(context_is_kept) {
    const int usual = own_device();
    buffer_t buffer = allocate(kind, LONG);
    const uint32_t seed = new_seed();
    unsigned flags = 0;
    int is_active = 0;
    if (rank == 0) fill(buffer, seed);
    on_a_new_thread(pass_and_keep_context, &buffer);
    expect_pattern(buffer, seed);
    ENTRY_TAKING(cuDevicePrimaryCtxGetState, int, unsigned*, int*)(1 - usual, &flags, &is_active);
    REQUIRE(!is_active, "the other GPU has a context");

    choose_device(1 - usual);
    start_cuda();
    pass_and_keep_context(&buffer);
    reset_device();
    choose_device(usual);
    start_cuda();
    expect_pattern(buffer, seed);
    release(buffer);
}
