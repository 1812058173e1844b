/* Addresses and IPC handles that come again, while a peer still has the old buffer mapped. */
#include <pthread.h>

#include "../harness/transfer.h"

/* Below MVAPICH's threshold for IPC, but too large for it to send eagerly. */
#define SMALL (32 * KIB)

static void* free_plainly(void* data) {
    CUDA(cudaFree(data));
    return NULL;
}

static void* free_on_another_thread(void* data) {
    on_a_new_thread(free_plainly, data);
    return NULL;
}

static void* free_in_stream_order(void* data) {
    CUDA(cudaFreeAsync(data, NULL));
    CUDA(cudaDeviceSynchronize());
    return NULL;
}

/* As a library that was linked after MPICH does. */
static void* free_through_mpich(void* data) {
    Dl_info mpi;
    REQUIRE(dladdr(dlsym(RTLD_NEXT, "PMPI_Init"), &mpi), "there is no MPI library");
    cudaError_t (*function)(void*) = dlsym(dlopen(mpi.dli_fname, RTLD_LAZY), "cudaFree");
    CUDA(function(data));
    return NULL;
}

/* With routing, a buffer hops while it is new. */
static void expect_ipc(buffer_t buffer, int sender) {
    const char* routing = getenv("MEMLOCUS_ZERO_COPY");
    const bool may_hop = has_memlocus() && (!routing || strcmp(routing, "no") != 0);
    REQUIRE(transfer(buffer, sender).staged == 0 || may_hop, "%zu bytes were staged", buffer.size);
}

/* Each life's first message takes a new handle. With `cached`, its second finds that again. */
static void reuse_address(void* (*end_life)(void*), bool cached) {
    const size_t sizes[] = {LONG, LONG, LONG / 2, 2 * LONG, LONG};
    const char* previous = NULL;
    bool reused = false;
    for (size_t life = 0; life < COUNT_OF(sizes); ++life) {
        const buffer_t buffer = allocate(DEVICE, sizes[life]);
        reused |= buffer.data == previous;
        previous = buffer.data;
        expect_ipc(buffer, 0);
        const uint64_t handles = calls_of("cuIpcGetMemHandle");
        expect_ipc(part_of(buffer, MIB, MIB), 0);
        REQUIRE(!cached || calls_of("cuIpcGetMemHandle") == handles, "a good handle was dropped");
        if (!cached) expect_ipc(buffer, 1);
        MPI_Barrier(world);
        end_life(buffer.data);
    }
    REQUIRE(reused || rank != 0 || !is_simulated(), "no address was used again");
}

SCENARIO(reuse) {
    agree_on_ipc();
    reuse_address(free_plainly, false);
}

SCENARIO(mpich_reuse) { reuse_address(free_plainly, true); }

SCENARIO(mpich_reuse_otherwise) {
    reuse_address(free_on_another_thread, true);
    reuse_address(free_in_stream_order, true);
    reuse_address(free_through_mpich, true);
    /* A small buffer goes by IPC from its second message on. */
    for (int life = 0; life < 3; ++life) {
        const buffer_t buffer = allocate(DEVICE, SMALL);
        transfer(buffer, 0);
        expect_ipc(buffer, 0);
        release(buffer);
    }
    /* MPICH's own free, with its lock held, meets an address whose earlier free it missed. */
    for (int life = 0; life < 2; ++life) {
        const buffer_t buffer = allocate(DEVICE, LONG);
        transfer(buffer, 0);
        release(buffer);
        free_through_mpich(allocate(DEVICE, LONG).data);
    }
}

SCENARIO(mpich_frees_unsent) { free_through_mpich(allocate(ASYNC, LONG).data); }

/* More buffers at once than the adapter lists. Needs a threshold for IPC below SMALL. */
SCENARIO(mpich_many) {
    enum { COUNT = 4200 };
    static buffer_t buffers[COUNT];
    static MPI_Request requests[COUNT];
    static MPI_Status statuses[COUNT];
    const uint64_t before = calls_of("cuIpcGetMemHandle");
    for (uint32_t life = 0; life < 2; ++life) {
        for (uint32_t at = 0; at < COUNT; ++at) {
            char* data = (buffers[at] = allocate(DEVICE, SMALL)).data;
            if (rank == 0) fill(part_of(buffers[at], 0, 4), life * COUNT + at);
            if (rank == 0) MPI_Isend(data, SMALL, MPI_BYTE, 1, 0, world, &requests[at]);
            if (rank == 1) MPI_Irecv(data, SMALL, MPI_BYTE, 0, 0, world, &requests[at]);
        }
        MPI_Waitall(COUNT, requests, statuses);
        for (uint32_t at = 0; at < COUNT; ++at) {
            if (rank == 1) expect_pattern(part_of(buffers[at], 0, 4), life * COUNT + at);
            release(buffers[at]);
        }
    }
    REQUIRE(rank != 0 || calls_of("cuIpcGetMemHandle") - before == (uint64_t)2 * COUNT,
            "a buffer took no handle");
}

/* The driver gives a small buffer the handle of its predecessor. A peer that had closed its mapping
 * behind the transport's back would read the buffer that it mapped in between. */
SCENARIO(same_handle) {
    const size_t size = 256 * KIB;
    agree_on_ipc();
    const buffer_t kept = allocate(DEVICE, 2 * MIB);
    const buffer_t neighbour = allocate(DEVICE, size); /* keeps the block that small ones share */
    for (int life = 0; life < 4; ++life) {
        const buffer_t passing = allocate(DEVICE, size);
        transfer(rank == 0 ? passing : part_of(kept, 0, size), 0);
        release(passing);
        MPI_Barrier(world);
        if (life % 2 == 0) transfer(part_of(kept, 0, size), 0);
    }
    release(neighbour);
    release(kept);
}

/* A program that tries IPC itself gets the driver's answer, and falls back on MPI. */
SCENARIO_FOR_KINDS(own_handle) {
    const buffer_t buffers[] = {allocate(kind, LONG), allocate(kind, LONG)};
    for (size_t at = 0; at < COUNT_OF(buffers); ++at) {
        cudaIpcMemHandle_t handle;
        const bool shared = cudaIpcGetMemHandle(&handle, buffers[at].data) == cudaSuccess;
        cudaGetLastError();
        REQUIRE(shared == (kind == DEVICE), "the handle was %s", shared ? "given" : "refused");
        if (!shared) {
            transfer(buffers[at], 0);
            continue;
        }
        const uint32_t seed = new_seed();
        if (rank == 0) fill(buffers[at], seed);
        pass(&handle, sizeof handle, MPI_BYTE, 0);
        if (rank == 1) {
            void* mapped = NULL;
            CUDA(cudaIpcOpenMemHandle(&mapped, handle, cudaIpcMemLazyEnablePeerAccess));
            expect_pattern((buffer_t){DEVICE, mapped, LONG}, seed);
            CUDA(cudaIpcCloseMemHandle(mapped));
        }
        MPI_Barrier(world);
    }
    for (size_t at = 0; at < COUNT_OF(buffers); ++at) release(buffers[at]);
}

enum { THREADS = 3, ROUNDS = 30 };

static void* circulate(void* argument) {
    static const size_t sizes[] = {8, 3000, 70000, 300000};
    static const kind_t kinds[] = {HOST, PINNED, DEVICE, PITCHED, MANAGED, PER_THREAD};
    const int thread = *(int*)argument, sender = (rank + ranks - 1) % ranks;
    unsigned state = (unsigned)(rank * THREADS + thread);
    start_cuda();
    for (int round = 0; round < ROUNDS; ++round) {
        const size_t size = sizes[(size_t)(round + thread) % COUNT_OF(sizes)];
        const int seed = (round * THREADS + thread) * ranks + 1;
        const buffer_t out = allocate(kinds[(size_t)rand_r(&state) % COUNT_OF(kinds)], size);
        const buffer_t in = allocate(kinds[(size_t)rand_r(&state) % COUNT_OF(kinds)], size);
        fill(out, (uint32_t)(seed + rank));
        MPI_Sendrecv(out.data, (int)size, MPI_BYTE, (rank + 1) % ranks, thread, in.data, (int)size,
                     MPI_BYTE, sender, thread, world, MPI_STATUS_IGNORE);
        expect_pattern(in, (uint32_t)(seed + sender));
        release(in);
        release(out);
    }
    return NULL;
}

/* Threads on every rank pass messages round a ring, each between buffers made just for it, so that
 * addresses keep changing hands and kinds. Needs threads:multiple. */
SCENARIO(churn) {
    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int at = 0; at < THREADS; ++at) {
        numbers[at] = at;
        REQUIRE(pthread_create(&threads[at], NULL, circulate, &numbers[at]) == 0, "no thread");
    }
    for (int at = 0; at < THREADS; ++at) pthread_join(threads[at], NULL);
}
