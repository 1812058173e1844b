/* Usage: traffic SCENARIO...
 *
 * Rank 0 sends to rank 1. Each scenario allocates in the function of its name, so that a test can
 * tell a report's sites apart. */
#include <dlfcn.h>
#include <memlocus.h>

#include "../../contrib/bench/support/buffers.h"

#define SCENARIO __attribute__((noinline, visibility("default"))) void
#define MESSAGE (4 * MIB)

enum { MESSAGES = 3, BLOCKS = 256 };

int rank;

static void pass(void* data, int count, MPI_Datatype type) {
    CUDA(cudaStreamSynchronize(NULL));
    if (rank == 0) MPI_Send(data, count, type, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(data, count, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void pass_large(char* data) {
    for (uint32_t seed = 0; seed < MESSAGES; ++seed) {
        if (rank == 0) write_payload(data, MESSAGE, seed);
        pass(data, MESSAGE, MPI_BYTE);
        if (rank == 1) check_payload(data, MESSAGE, seed);
    }
}

/* Open MPI stages its first messages while the ranks agree on IPC. */
SCENARIO warm_up(void) {
    char* data = allocate_buffer(MALLOC, MESSAGE).data;
    for (int round = 0; round < 2; ++round) round_trip(data, MESSAGE, 0);
}

SCENARIO plain(void) {
    char* data = allocate_buffer(MALLOC, MESSAGE).data;
    const mlc_region_attr_t attr = {.struct_size = sizeof attr, .name = "halo"};
    mlc_region_t region;
    __typeof__(&mlc_register) add_region = dlsym(RTLD_DEFAULT, "mlc_register");
    require(add_region && add_region(data, MESSAGE, &attr, &region) == MLC_OK, "mlc_register");
    pass_large(data);
}

/* Side by side, as the fragments of one large message would be. */
SCENARIO small(void) {
    char* data = allocate_buffer(MALLOC, MIB).data;
    for (size_t at = 0; at < 300; ++at) pass(data + 1024 * at, 1024, MPI_BYTE);
}

SCENARIO idle(void) {
    const buffer_t buffer = allocate_buffer(ASYNC, 512 * MIB);
    pass(buffer.data, 16, MPI_BYTE);
    free_buffer(buffer);
}

SCENARIO temporaries(void) {
    for (int round = 0; round < 2 * MESSAGES; ++round) {
        const buffer_t buffer = allocate_buffer(ASYNC, MESSAGE);
        pass(buffer.data, MESSAGE, MPI_BYTE);
        free_buffer(buffer);
    }
}

SCENARIO shareable(void) {
    const CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    char* data = reserve(MESSAGE);
    CUmemGenericAllocationHandle chunk = 0;
    CUDA(cuMemCreate(&chunk, MESSAGE, &properties, 0));
    CUDA(cuMemMap((CUdeviceptr)data, MESSAGE, 0, chunk, 0));
    CUDA(cuMemSetAccess((CUdeviceptr)data, MESSAGE, &access, 1));
    pass_large(data);
}

SCENARIO managed(void) {
    void* data = NULL;
    CUDA(cudaMallocManaged(&data, MESSAGE, cudaMemAttachGlobal));
    pass_large(data);
}

/* As a transport would that leaves managed memory to the CPU. */
SCENARIO uncopied(void) {
    void* data = NULL;
    CUDA(cudaMallocManaged(&data, MESSAGE, cudaMemAttachGlobal));
    __typeof__(&mlc_report_transfer) report = dlsym(RTLD_DEFAULT, "mlc_report_transfer");
    require(report != NULL, "mlc_report_transfer");
    report(data, MESSAGE, 1U << MLC_PATH_LEGACY_IPC);
}

SCENARIO strided(void) {
    MPI_Datatype type;
    MPI_Type_vector(BLOCKS, 8, 32, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    pass(allocate_buffer(MALLOC, 32UL * BLOCKS).data, 1, type);
    MPI_Type_free(&type);
}

/* The simulated runtime has no cudaMemcpy2D. */
static void copy_blocks(char* to, size_t to_pitch, const char* from, size_t from_pitch) {
    for (size_t block = 0; block < BLOCKS; ++block) {
        CUDA(cudaMemcpy(to + block * to_pitch, from + block * from_pitch, 8, cudaMemcpyDefault));
    }
}

SCENARIO packed(void) {
    char* data = allocate_buffer(MALLOC, 32UL * BLOCKS).data;
    char* dense = allocate_buffer(MALLOC, 8UL * BLOCKS).data;
    if (rank == 0) copy_blocks(dense, 8, data, 32);
    pass(dense, 8 * BLOCKS, MPI_BYTE);
    if (rank == 1) copy_blocks(data, 32, dense, 8);
}

SCENARIO abandoned(void) {
    const buffer_t first = allocate_buffer(MALLOC, 256 * MIB);
    const buffer_t second = allocate_buffer(MALLOC, MESSAGE);
    pass(first.data, MESSAGE, MPI_BYTE);
    free_buffer(first);
    pass(second.data, MESSAGE, MPI_BYTE);
}

int main(int argc, char** argv) {
    alarm(50);
    CUDA(cudaFree(NULL));
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    warm_up();
    for (int at = 1; at < argc; ++at) {
        void (*scenario)(void) = dlsym(RTLD_DEFAULT, argv[at]);
        require(scenario != NULL, "there is no such scenario");
        scenario();
    }
    return MPI_Finalize();
}
