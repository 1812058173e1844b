/*
 * Sends one large message between two ranks, checks it, and says which way it went.
 *
 *     message plain|pool|chunks|successor
 *
 * A successor is a small buffer that takes the place, and the IPC handle, of one that was sent.
 * On a real driver, which counts no bytes, it prints only "delivered".
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "control.h"
#include "cuda.h"

enum { kChunkSize = 2 << 20, kSize = 4 * kChunkSize };

#define REQUIRE(condition) require((condition), #condition)
#define TRY(call) require((call) == CUDA_SUCCESS, #call)

static void require(int holds, const char* what) {
    if (holds) return;
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

static CUdeviceptr map_chunks(void) {
    const CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = device};
    const CUmemAccessDesc access = {device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr buffer = 0;
    TRY(cuMemAddressReserve(&buffer, kSize, 0, 0, 0));
    for (size_t offset = 0; offset < kSize; offset += kChunkSize) {
        CUmemGenericAllocationHandle chunk = 0;
        TRY(cuMemCreate(&chunk, kChunkSize, &properties, 0));
        TRY(cuMemMap(buffer + offset, kChunkSize, 0, chunk, 0));
        TRY(cuMemRelease(chunk));
    }
    TRY(cuMemSetAccess(buffer, kSize, &access, 1));
    return buffer;
}

static CUdeviceptr allocate(const char* kind) {
    if (strcmp(kind, "chunks") == 0) return map_chunks();
    CUdeviceptr buffer = 0;
    REQUIRE(strcmp(kind, "pool") == 0 || strcmp(kind, "plain") == 0);
    TRY(strcmp(kind, "pool") == 0 ? cuMemAllocAsync(&buffer, kSize, NULL)
                                  : cuMemAlloc(&buffer, kSize));
    return buffer;
}

/* The bytes that the two ranks have copied so far: imported, and staged. */
static void count(uint64_t bytes[2]) {
    __typeof__(&mlc_sim_staged_bytes) imported = MLC_SIM_FIND(RTLD_DEFAULT, mlc_sim_imported_bytes),
                                      staged = MLC_SIM_FIND(RTLD_DEFAULT, mlc_sim_staged_bytes);
    MPI_Barrier(MPI_COMM_WORLD);
    const uint64_t own[2] = {imported ? imported() : 0, staged ? staged() : 0};
    MPI_Allreduce(own, bytes, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
}

static void send_from_rank_0(int rank, CUdeviceptr buffer, int size) {
    if (rank == 0) {
        MPI_Send((void*)buffer, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv((void*)buffer, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void send_successors(int rank) {
    enum { kSmall = 256 << 10 };
    const CUdeviceptr other = allocate("plain");
    CUdeviceptr neighbour = 0; /* keeps the block that small buffers share */
    TRY(cuMemAlloc(&neighbour, kSmall));
    for (unsigned char round = 1; round <= 3; ++round) {
        CUdeviceptr buffer = 0;
        unsigned char last = 0;
        TRY(cuMemAlloc(&buffer, kSmall));
        TRY(cuMemsetD8(buffer, rank == 0 ? round : 0, kSmall));
        TRY(cuCtxSynchronize());
        send_from_rank_0(rank, buffer, kSmall);
        TRY(cuMemcpy((CUdeviceptr)&last, buffer + kSmall - 1, 1));
        REQUIRE(last == round);
        TRY(cuMemFree(buffer));
        send_from_rank_0(rank, other, kSmall); /* takes the address of a mapping that was closed */
    }
    if (rank == 1) puts("delivered");
}

int main(int argc, char** argv) {
    static unsigned payload[kSize / sizeof(unsigned)], arrived[kSize / sizeof(unsigned)];
    CUcontext context = NULL;
    int rank = 0;
    REQUIRE(argc == 2);
    TRY(cuInit(0));
    TRY(cuDevicePrimaryCtxRetain(&context, 0));
    TRY(cuCtxSetCurrent(context));
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    /* smcuda stages messages until its handshake, which the first one starts, is over. */
    const CUdeviceptr greeting = allocate("plain");
    for (int round = 0; round < 3; ++round) {
        send_from_rank_0(rank, greeting, kSize / 16);
        MPI_Barrier(MPI_COMM_WORLD);
    }

    if (strcmp(argv[1], "successor") == 0) {
        send_successors(rank);
        return MPI_Finalize();
    }

    const CUdeviceptr buffer = allocate(argv[1]);
    for (unsigned i = 0; i < kSize / sizeof(unsigned); ++i) payload[i] = i;
    TRY(cuMemcpy(buffer, (CUdeviceptr)(rank == 0 ? payload : arrived), kSize));
    TRY(cuCtxSynchronize());
    uint64_t before[2], after[2];
    count(before);
    send_from_rank_0(rank, buffer, kSize);
    count(after);

    TRY(cuMemcpy((CUdeviceptr)arrived, buffer, kSize));
    REQUIRE(memcmp(arrived, payload, kSize) == 0);
    if (rank == 1 && MLC_SIM_FIND(RTLD_DEFAULT, mlc_sim_staged_bytes)) {
        printf("delivered: %g imported, %g staged\n", (double)(after[0] - before[0]) / kSize,
               (double)(after[1] - before[1]) / kSize);
    } else if (rank == 1) {
        puts("delivered");
    }
    return MPI_Finalize();
}
