/* Two ranks, each with the example pool. Its lookups need no driver, and MPI delivers from it. */
#define _GNU_SOURCE
#include "block_pool.h"

#include <cuda_runtime.h>
#include <link.h>
#include <memlocus.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Not a whole number of pages, so that neighbours share one. */
enum { BLOCK_SIZE = (1 << 20) + 256, BLOCKS = 3, SHORT_MESSAGE = 64 };

static const char* const names[BLOCKS] = {"left", "middle", "right"};
static char* blocks[BLOCKS];
static int held[BLOCKS];
static mlc_info_t slab;

#define REQUIRE(condition) require((condition), #condition, __LINE__)

static void require(int holds, const char* what, int line) {
    if (holds) return;
    fprintf(stderr, "line %d failed: %s\n", line, what);
    _exit(EXIT_FAILURE);
}

static int forbid_driver_code(struct dl_phdr_info* object, size_t size, void* unused) {
    (void)size, (void)unused;
    if (strstr(object->dlpi_name, "/libcuda.so") == NULL) return 0;
    for (int index = 0; index < object->dlpi_phnum; ++index) {
        const ElfW(Phdr)* segment = &object->dlpi_phdr[index];
        if (segment->p_type != PT_LOAD || (segment->p_flags & PF_X) == 0) continue;
        const uintptr_t begin = object->dlpi_addr + segment->p_vaddr;
        const uintptr_t skew = begin % (uintptr_t)getpagesize();
        REQUIRE(mprotect((void*)(begin - skew), segment->p_memsz + skew, PROT_READ) == 0);
    }
    return 1;
}

/* A real driver cannot count its calls. So the action runs in a child, which has none of the
 * driver's threads, and where the driver's code is not executable. It is made without fork's
 * handlers, which would tell memlocus to keep away from the driver. */
static int calls_the_driver(void (*action)(void)) {
    const pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        REQUIRE(dl_iterate_phdr(forbid_driver_code, NULL) == 1);
        action();
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    REQUIRE(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV));
    return status != 0;
}

static void look_up_blocks(void) {
    for (int index = 0; index < BLOCKS; ++index) {
        for (size_t offset = 0; offset < BLOCK_SIZE; offset += BLOCK_SIZE - 1) {
            const char* byte = blocks[index] + offset;
            mlc_info_t info = {.struct_size = sizeof info};
            mlc_region_info_t region = {.struct_size = sizeof region};
            REQUIRE(mlc_kind(byte) == MLC_KIND_DEVICE);
            REQUIRE(mlc_query(byte, 1, &info) == MLC_OK);
            REQUIRE(info.base == blocks[0] && info.length == BLOCKS * BLOCK_SIZE);
            REQUIRE(info.id == slab.id && info.offset == (size_t)(byte - blocks[0]));
            REQUIRE(info.capabilities & MLC_CAP_LEGACY_IPC);
            REQUIRE(info.region_base == blocks[held[index] ? index : 0]);
            REQUIRE(mlc_region_get(info.region, &region) == MLC_OK);
            REQUIRE(strcmp(region.name, held[index] ? names[index] : "block pool") == 0);
        }
    }
}

/* The control: in no mode does memlocus keep "nothing there" for the driver's addresses. */
static void look_up_past_the_slab(void) { mlc_kind(blocks[0] + BLOCKS * BLOCK_SIZE); }

/* Each rank sends the end of one block into the start of another, and checks what it gets. */
static void exchange(int from, int to, int length) {
    static unsigned char bytes[BLOCK_SIZE];
    static int round;
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char* source = blocks[from] + BLOCK_SIZE - length;
    round += 2;
    for (int at = 0; at < length; ++at) bytes[at] = (unsigned char)(at % 251 + round + rank);
    REQUIRE(cudaMemcpy(source, bytes, length, cudaMemcpyHostToDevice) == cudaSuccess);
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);

    MPI_Sendrecv(source, length, MPI_BYTE, 1 - rank, 0, blocks[to], length, MPI_BYTE, 1 - rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    REQUIRE(cudaMemcpy(bytes, blocks[to], length, cudaMemcpyDeviceToHost) == cudaSuccess);
    for (int at = 0; at < length; ++at) {
        REQUIRE(bytes[at] == (unsigned char)(at % 251 + round + 1 - rank));
    }
}

static void exchange_both_ways(int one, int other) {
    exchange(one, other, SHORT_MESSAGE);
    exchange(other, one, SHORT_MESSAGE);
    exchange(one, other, BLOCK_SIZE);
    exchange(other, one, BLOCK_SIZE);
}

static void take(struct block_pool* pool, int index) {
    blocks[index] = block_pool_take(pool, names[index]);
    REQUIRE(blocks[index] != NULL);
    held[index] = 1;
}

static void give_back(struct block_pool* pool, int index) {
    block_pool_give_back(pool, blocks[index]);
    held[index] = 0;
}

int main(int argc, char** argv) {
    struct block_pool* pool = block_pool_create(BLOCK_SIZE, BLOCKS);
    REQUIRE(pool != NULL);
    for (int index = 0; index < BLOCKS; ++index) take(pool, index);
    REQUIRE(block_pool_take(pool, "one too many") == NULL);
    slab.struct_size = sizeof slab;
    REQUIRE(mlc_query(blocks[0], 1, &slab) == MLC_OK && slab.id != 0);

    REQUIRE(calls_the_driver(look_up_past_the_slab));
    REQUIRE(!calls_the_driver(look_up_blocks));
    give_back(pool, 1);
    REQUIRE(!calls_the_driver(look_up_blocks));
    take(pool, 1);
    fputs("looked up\n", stderr);

    MPI_Init(&argc, &argv);
    exchange_both_ways(0, 1);
    exchange_both_ways(1, 2);
    give_back(pool, 1);
    exchange_both_ways(0, 2);
    look_up_blocks();
    take(pool, 1);
    exchange_both_ways(1, 2);
    MPI_Finalize();

    block_pool_destroy(pool);
    REQUIRE(mlc_kind(blocks[0]) == MLC_KIND_HOST);
    fputs("delivered blocks\n", stderr);
    return EXIT_SUCCESS;
}
