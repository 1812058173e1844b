/* What an MPI asks the driver about a buffer, and what it leaves behind. */
#include <stdio.h>

#include "../harness/transfer.h"

/* memlocus describes each new allocation once. An MPI pins more memory whenever it runs short, as
 * at its first unexpected message, so those descriptions are left out. */
static uint64_t descriptions(void) {
    return calls_of("cuPointerGetAttributes") - calls_of("cuMemHostRegister_v2");
}

static uint64_t pointer_queries(void) {
    return calls_of("cuPointerGetAttribute") + descriptions() +
           calls_of("cuMemGetAddressRange_v2") + calls_of("cuMemRetainAllocationHandle");
}

/* Short enough to be copied: passing a buffer by IPC has questions of its own for the driver. */
static void swap_short_messages(buffer_t buffer) {
    enum { SIZE = 64 };
    MPI_Sendrecv(buffer.data, SIZE, MPI_BYTE, 1 - rank, 0, buffer.data + SIZE, SIZE, MPI_BYTE,
                 1 - rank, 0, world, MPI_STATUS_IGNORE);
}

static void add_on_the_host(int round) {
    const double mine = round + rank;
    double sum = 0;
    MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, world);
    REQUIRE(sum == 2 * round + 1, "a sum is wrong");
}

/* Each rank says how many queries messages make, once the transport has settled on its paths. */
SCENARIO_FOR_KINDS(warm_queries) {
    const buffer_t buffer = allocate(kind, 4 * KIB);
    uint64_t before = 0;
    for (int round = 0; round < 40; ++round) {
        if (round == 20) before = pointer_queries();
        swap_short_messages(buffer);
        add_on_the_host(round);
    }
    printf("%s: %d queries\n", name_of(kind), (int)(pointer_queries() - before));
    release(buffer);
}

/* MPICH asks through the runtime, which has the driver describe the buffer. */
SCENARIO_FOR_KINDS(mpich_asks_once) {
    const buffer_t buffer = allocate(kind, kind == HOST ? SHORT : LONG);
    uint64_t before = 0;
    for (int round = 0; round < 40; ++round) {
        if (round == 20) before = descriptions();
        add_on_the_host(round);
        round_trip(buffer);
    }
    REQUIRE(descriptions() == before, "warm messages asked the driver");
    release(buffer);
}

static void send_from_new_buffers(void) {
    for (int life = 0; life < 3; ++life) {
        const buffer_t buffer = allocate(DEVICE, LONG);
        transfer(buffer, 0);
        release(buffer);
    }
}

/* The program's questions reach the driver, and its pending error outlasts the MPI's work. */
SCENARIO(own_calls) {
    const buffer_t pooled = allocate(ASYNC, LONG);
    struct cudaPointerAttributes attributes;
    const uint64_t before = calls_of("cuPointerGetAttributes");
    CUDA(cudaPointerGetAttributes(&attributes, &rank));
    REQUIRE(!is_simulated() || calls_of("cuPointerGetAttributes") > before,
            "the driver was not asked");

    CUdeviceptr base = 0;
    size_t size = 0;
    CUDA(ENTRY(cuMemGetAddressRange)(&base, &size, (CUdeviceptr)pooled.data));
    REQUIRE(base == (CUdeviceptr)pooled.data && size >= LONG, "the range is not the driver's");

    REQUIRE(cudaSetDevice(-1) == cudaErrorInvalidDevice, "there is a device -1");
    transfer(pooled, 0);
    send_from_new_buffers();
    REQUIRE(cudaGetLastError() == cudaErrorInvalidDevice, "the program's error was replaced");
    send_from_new_buffers();
    CUDA(cudaGetLastError());
    release(pooled);
}

/* UCX sets it on the whole context where the driver can, and otherwise on the buffer. */
static bool has_sync_memops(buffer_t buffer) {
    enum { CONTEXT_FLAG = 0x80, POINTER_ATTRIBUTE = 6 };
    unsigned flags = 0;
    uint64_t value = 0;
    CUDA(ENTRY_TAKING(cuCtxGetFlags, unsigned*)(&flags));
    CUDA(ENTRY(cuPointerGetAttribute)(&value, (CUpointer_attribute)POINTER_ATTRIBUTE,
                                      (CUdeviceptr)buffer.data));
    return value != 0 || (flags & CONTEXT_FLAG) != 0;
}

/* A buffer's first call may be one that no transport would see. */
SCENARIO(sync_memops_after_pack) {
    const buffer_t buffer = allocate(DEVICE, 4 * KIB);
    char packed[SHORT];
    int position = 0;
    MPI_Pack(buffer.data, SHORT, MPI_BYTE, packed, SHORT, &position, world);
    swap_short_messages(buffer);
    REQUIRE(has_sync_memops(buffer), "the first message did not set SYNC_MEMOPS");
    release(buffer);
}

SCENARIO(sync_memops) {
    int version = 0;
    start_cuda();
    CUDA(cudaDriverGetVersion(&version));
    /* The driver gives the same address again only once the transport has what it needs. */
    const char* previous = NULL;
    bool reused = false;
    for (int life = 0; life < 4; ++life) {
        if (version >= 12010) CUDA(ENTRY_TAKING(cuCtxSetFlags, unsigned)(0));
        const buffer_t buffer = allocate(DEVICE, 4 * KIB);
        REQUIRE(!has_sync_memops(buffer), "a new buffer has SYNC_MEMOPS");
        swap_short_messages(buffer);
        REQUIRE(has_sync_memops(buffer), "the first message did not set SYNC_MEMOPS");
        release(buffer);
        reused |= buffer.data == previous;
        previous = buffer.data;
    }
    REQUIRE(reused, "no address was used again");
}
