/* Usage: job SCENARIO...
 *
 * A two-rank MPI program that knows nothing of memlocus. Rank 0 prints "passed SCENARIO" after
 * each. Only the simulated driver can count calls and tell the path of a message. */
#include <cuda_runtime.h>
#include <pthread.h>

#include "../../../contrib/bench/support/buffers.h"
#include "../../sim/control.h"

#define SIM(control) MLC_SIM_FIND(RTLD_DEFAULT, mlc_sim_##control)
#define WORLD MPI_COMM_WORLD
#define LARGE (4 * MIB)

/* SMALL is below the threshold for IPC, but too large for MVAPICH to send eagerly. */
enum { TIME_LIMIT_SECONDS = 50, SMALL = 32768 };

int rank;

static uint64_t calls(const char* entry) { return SIM(calls) ? SIM(calls)(entry) : 0; }
static uint64_t staged(void) { return SIM(staged_bytes) ? SIM(staged_bytes)() : 0; }

/* From rank 0 to rank 1. Returns whether this rank staged any of it. */
static int transfer(char* data, size_t size) {
    static uint32_t seed;
    seed += 0x9e3779b9;
    if (rank == 0) write_payload(data, size, seed);
    CUDA(cudaDeviceSynchronize());
    const uint64_t before = staged();
    if (rank == 0) MPI_Send(data, (int)size, MPI_BYTE, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(data, (int)size, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    const int was_staged = staged() != before;
    if (rank == 1) check_payload(data, size, seed);
    MPI_Barrier(WORLD);
    return was_staged;
}

static char* allocate(size_t size) { return allocate_buffer(MALLOC, size).data; }

static void* free_plainly(void* data) {
    CUDA(cudaFree(data));
    return NULL;
}

static void* free_on_another_thread(void* data) {
    pthread_t thread;
    require(pthread_create(&thread, NULL, free_plainly, data) == 0, "pthread_create");
    pthread_join(thread, NULL);
    return NULL;
}

static void* free_in_stream_order(void* data) {
    CUDA(cudaFreeAsync(data, NULL));
    CUDA(cudaDeviceSynchronize());
    return NULL;
}

/* As a library that was linked after the MPI does. */
static void* free_through_mpi(void* data) {
    Dl_info mpi;
    require(dladdr(dlsym(RTLD_NEXT, "PMPI_Init"), &mpi), "dladdr");
    cudaError_t (*function)(void*) = dlsym(dlopen(mpi.dli_fname, RTLD_LAZY), "cudaFree");
    CUDA(function(data));
    return NULL;
}

/* Each life's first message takes a new handle, and its second finds that cached. */
static void reuse_address(void* (*release)(void*)) {
    const size_t sizes[] = {LARGE, LARGE, LARGE / 2, 2 * LARGE, LARGE};
    const char* previous = NULL;
    int reused = 0;
    for (size_t life = 0; life < sizeof sizes / sizeof *sizes; ++life) {
        char* data = allocate(sizes[life]);
        reused |= data == previous;
        previous = data;
        require(!transfer(data, sizes[life]), "a first message was staged");
        const uint64_t before = calls("cuIpcGetMemHandle");
        require(!transfer(data + MIB, MIB), "a second message was staged");
        require(calls("cuIpcGetMemHandle") == before, "a good handle was dropped");
        release(data);
    }
    require(reused || rank != 0, "no address was used again");
}

static void reuse(void) { reuse_address(free_plainly); }

static void reuse_otherwise(void) {
    reuse_address(free_on_another_thread);
    reuse_address(free_in_stream_order);
    reuse_address(free_through_mpi);
    /* A small buffer goes by IPC from its second message on. */
    for (int life = 0; life < 3; ++life) {
        char* data = allocate(SMALL);
        transfer(data, SMALL);
        require(!transfer(data, SMALL), "a small buffer was staged again");
        free_plainly(data);
    }
    /* MPICH's own free, with its lock held, meets an address whose earlier free it missed. */
    for (int life = 0; life < 2; ++life) {
        char* data = allocate(LARGE);
        transfer(data, LARGE);
        free_plainly(data);
        free_through_mpi(allocate(LARGE));
    }
}

/* More buffers at once than the adapter lists. Needs a threshold for IPC below SMALL. */
static void many(void) {
    enum { COUNT = 4200 };
    static char* buffers[COUNT];
    static MPI_Request requests[COUNT];
    static MPI_Status statuses[COUNT];
    const uint64_t before = calls("cuIpcGetMemHandle");
    for (uint32_t life = 0; life < 2; ++life) {
        for (uint32_t at = 0; at < COUNT; ++at) {
            buffers[at] = allocate(SMALL);
            if (rank == 0) write_payload(buffers[at], 4, life * COUNT + at);
            if (rank == 0) MPI_Isend(buffers[at], SMALL, MPI_BYTE, 1, 0, WORLD, &requests[at]);
            if (rank == 1) MPI_Irecv(buffers[at], SMALL, MPI_BYTE, 0, 0, WORLD, &requests[at]);
        }
        MPI_Waitall(COUNT, requests, statuses);
        for (uint32_t at = 0; at < COUNT; ++at) {
            if (rank == 1) check_payload(buffers[at], 4, life * COUNT + at);
            free_plainly(buffers[at]);
        }
    }
    require(rank != 0 || calls("cuIpcGetMemHandle") - before == (uint64_t)2 * COUNT,
            "a buffer took no handle");
}

static void refused(void) {
    char* plain = allocate(LARGE);
    for (kind_t kind = ASYNC; kind < KINDS; ++kind) {
        const buffer_t buffer = allocate_buffer(kind, LARGE);
        CUDA(cudaDeviceSynchronize());
        transfer(buffer.data, LARGE);
        transfer(buffer.data, 8);
        for (int message = 0; message < 12; ++message) transfer(buffer.data, SMALL);
        transfer(rank == 0 ? buffer.data : plain, LARGE);
        require(!transfer(rank == 0 ? plain : buffer.data, LARGE), "plain memory was staged");

        if (rank == 0) write_payload(buffer.data, LARGE, kind);
        MPI_Bcast(buffer.data, LARGE, MPI_BYTE, 0, WORLD);
        check_payload(buffer.data, LARGE, kind);

        MPI_Win window;
        if (rank == 0) write_payload(buffer.data, LARGE, kind + 1);
        MPI_Win_create(buffer.data, LARGE, 1, MPI_INFO_NULL, WORLD, &window);
        MPI_Win_fence(0, window);
        if (rank == 1) MPI_Get(plain, LARGE, MPI_BYTE, 0, 0, LARGE, MPI_BYTE, window);
        MPI_Win_fence(0, window);
        if (rank == 1) check_payload(plain, LARGE, kind + 1);
        MPI_Win_free(&window);
        free_buffer(buffer);
    }
    free_plainly(plain);
}

static void host(void) {
    uint64_t before = 0;
    double sum = 0;
    for (int round = 0; round < 40; ++round) {
        if (round == 20) before = calls("cuPointerGetAttributes");
        const double mine = round + rank;
        MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
        require(sum == 2 * round + 1, "a sum is wrong");
        round_trip(&sum, sizeof sum, 0);
    }
    require(calls("cuPointerGetAttributes") == before, "host messages asked the driver");
}

static void warm(void) {
    char* data = allocate(LARGE);
    uint64_t before = 0;
    for (int round = 0; round < 4; ++round) {
        if (round == 2) before = calls("cuPointerGetAttributes");
        round_trip(data, LARGE, 0);
    }
    require(calls("cuPointerGetAttributes") == before, "a warm GPU buffer was asked about");
    free_plainly(data);
}

/* The program's questions reach the driver, and its pending error outlasts the MPI's work. */
static void own_calls(void) {
    struct cudaPointerAttributes attributes;
    const uint64_t before = calls("cuPointerGetAttributes");
    CUDA(cudaPointerGetAttributes(&attributes, &rank));
    require(!SIM(calls) || calls("cuPointerGetAttributes") > before, "the driver was not asked");

    const buffer_t pooled = allocate_buffer(ASYNC, LARGE);
    CUdeviceptr base = 0;
    size_t size = 0;
    CUDA(cuMemGetAddressRange(&base, &size, (CUdeviceptr)pooled.data));
    require(base == (CUdeviceptr)pooled.data && size >= LARGE, "the range is not the driver's");

    require(cudaSetDevice(-1) == cudaErrorInvalidDevice, "there is a device -1");
    transfer(pooled.data, LARGE);
    reuse();
    require(cudaGetLastError() == cudaErrorInvalidDevice, "the program's error was replaced");
    reuse();
    CUDA(cudaGetLastError());
    free_buffer(pooled);
}

/* The messages leave MPICH a mapping, a stream and pinned buffers in the context. */
static void reset(void) {
    char* data = allocate(LARGE);
    char* once = allocate(SMALL);
    transfer(data, LARGE);
    transfer(once, SMALL);
    MPI_Allreduce(MPI_IN_PLACE, once, 1, MPI_INT, MPI_MAX, WORLD);
    MPI_Barrier(WORLD);
    CUDA(cudaDeviceReset());
    MPI_Barrier(WORLD);
}

static void unsent(void) { free_through_mpi(allocate_buffer(ASYNC, LARGE).data); }

static void send_once(void) { transfer(allocate(SMALL), SMALL); }

static const struct {
    const char* name;
    void (*run)(void);
} scenarios[] = {{"reuse", reuse}, {"reuse-otherwise", reuse_otherwise},
                 {"many", many},   {"refused", refused},
                 {"host", host},   {"unsent", unsent},
                 {"warm", warm},   {"own-calls", own_calls},
                 {"reset", reset}, {"send", send_once}};

static void run(const char* name) {
    for (size_t at = 0; at < sizeof scenarios / sizeof *scenarios; ++at) {
        if (strcmp(name, scenarios[at].name) != 0) continue;
        scenarios[at].run();
        MPI_Barrier(WORLD);
        if (rank == 0) printf("passed %s\n", name);
        return;
    }
    require(0, "there is no such scenario");
}

int main(int argc, char** argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    alarm(TIME_LIMIT_SECONDS);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    for (int at = 1; at < argc; ++at) run(argv[at]);
    return MPI_Finalize();
}
