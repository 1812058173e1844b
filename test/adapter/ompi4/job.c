/* Usage: job SCENARIO...
 *
 * Two ranks that know nothing of memlocus. Open MPI 4.1 finishes starting CUDA at the first GPU
 * buffer that it meets, so it matters which scenario comes first. */
#include <pthread.h>

#include "../../../contrib/bench/support/buffers.h"
#include "../../sim/control.h"

/* NULL on a real driver. */
#define SIM(control) MLC_SIM_FIND(RTLD_DEFAULT, mlc_sim_##control)

enum { TIME_LIMIT_SECONDS = 50, LOCATION_HOST_NUMA = 3 };

int rank;

typedef struct {
    char* data;
    int size;
    int sender;
} message_t;

static void* pass(void* argument) {
    const message_t* message = argument;
    const int peer = 1 - rank;
    if (rank == message->sender) {
        MPI_Send(message->data, message->size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(message->data, message->size, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    }
    return NULL;
}

static void* pass_on_a_new_thread(void* message) {
    pthread_t thread;
    require(pthread_create(&thread, NULL, pass, message) == 0, "pthread_create");
    pthread_join(thread, NULL);
    return NULL;
}

/* A short message and a long one, in each direction. */
static void exchange(char* data, void* (*how)(void*)) {
    static uint32_t seed;
    for (int turn = 0; turn < 4; ++turn) {
        message_t message = {data, turn < 2 ? 8 : (int)CHUNK, turn % 2};
        seed += 0x9e3779b9; /* so that no word is what an earlier message left there */
        if (rank == message.sender) write_payload(data, (size_t)message.size, seed);
        how(&message);
        check_payload(data, (size_t)message.size, seed);
    }
}

static void send_host_vmm_that_only_the_gpu_may_touch(void) {
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = {(CUmemLocationType)LOCATION_HOST_NUMA, 0}};
    const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    char* data = reserve(CHUNK);
    CUmemGenericAllocationHandle chunk = 0;
    CUDA(cuMemCreate(&chunk, CHUNK, &properties, 0));
    CUDA(cuMemMap((CUdeviceptr)data, CHUNK, 0, chunk, 0));
    CUDA(cuMemSetAccess((CUdeviceptr)data, CHUNK, &access, 1));
    exchange(data, pass);
    exchange(data, pass_on_a_new_thread);
}

static void send_pool_memory_from_a_thread_without_a_context(void) {
    char* data = allocate_buffer(ASYNC, CHUNK).data;
    CUDA(cudaStreamSynchronize(NULL));
    exchange(data, pass_on_a_new_thread);
}

/* The receiver still has the last buffer at that address mapped. */
static void send_from_a_reused_address(void) {
    const char* previous = NULL;
    int reused = 0;
    for (int life = 0; life < 4; ++life) {
        const buffer_t buffer = allocate_buffer(MALLOC, CHUNK);
        const uint64_t before = SIM(imported_bytes) ? SIM(imported_bytes)() : 0;
        exchange(buffer.data, pass);
        require(life == 0 || !SIM(imported_bytes) || SIM(imported_bytes)() - before >= CHUNK,
                "a message did not go by IPC");
        MPI_Barrier(MPI_COMM_WORLD);
        reused |= buffer.data == previous;
        previous = buffer.data;
        free_buffer(buffer);
    }
    require(reused || !SIM(imported_bytes), "no address was used again");
}

static void reset_after_messages(void) {
    exchange(allocate_buffer(MALLOC, CHUNK).data, pass);
    MPI_Barrier(MPI_COMM_WORLD);
    CUDA(cudaDeviceReset());
}

static void run(const char* name) {
    static const struct {
        const char* name;
        void (*run)(void);
    } scenarios[] = {
        {"host-vmm", send_host_vmm_that_only_the_gpu_may_touch},
        {"thread", send_pool_memory_from_a_thread_without_a_context},
        {"reuse", send_from_a_reused_address},
        {"reset", reset_after_messages},
    };
    for (size_t at = 0; at < sizeof scenarios / sizeof *scenarios; ++at) {
        if (strcmp(name, scenarios[at].name) != 0) continue;
        scenarios[at].run();
        if (rank == 0) printf("delivered %s\n", name);
        return;
    }
    require(0, "there is no such scenario");
}

int main(int argc, char** argv) {
    int level = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    alarm(TIME_LIMIT_SECONDS);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CUDA(cudaFree(NULL));
    for (int at = 1; at < argc; ++at) run(argv[at]);

    const uint64_t errors = SIM(errors) ? SIM(errors)("cuEventDestroy_v2") : 0;
    MPI_Finalize();
    require(!SIM(errors) || SIM(errors)("cuEventDestroy_v2") == errors,
            "MPI_Finalize destroyed an event that had ended with its context");
    return 0;
}
